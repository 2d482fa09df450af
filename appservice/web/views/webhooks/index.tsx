// The tools that post into a person's channels, and the agents that answer by webhook.
import type { OutgoingWebhookView, WebhookView } from '../../../src/features/webhooks/schemas.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { Opener } from '../../ui/form.tsx';
import { Listing } from '../../ui/listing.tsx';
import { Action, Empty, Loaded, Name, Section, When } from '../../ui/parts.tsx';
import { linkTo } from '../../ui/place.ts';
import { failingAgents } from '../agents/sources.ts';
import { moderates } from '../agents/team.ts';
import { AddWebhook } from './add.tsx';
import * as sources from './sources.ts';

const Names = ({ ids }: { ids: string[] }) => (
  <>
    {ids.map((id, at) => (
      <span key={id}>
        {at > 0 && ', '}
        <Name id={id} />
      </span>
    ))}
  </>
);

function Incoming({ webhook }: { webhook: WebhookView }) {
  const { webhook_id, channel_id, name, agents, unreached, created_by, created_at, last_used_at } = webhook;
  const { api, channels, me } = useCommons();
  const channel = channels.data.value?.get(channel_id);
  const woken = agents.filter((id) => !unreached.includes(id));
  return (
    <li class="row spread">
      <div class="stack tight">
        <h3>
          <bdi>{name}</bdi>
        </h3>
        <p>
          {channel?.archived_at ? 'Can no longer post in the archived channel ' : 'Posts in '}
          <a href={linkTo('talk', { channel: channel_id })}>
            <bdi>{channel?.name}</bdi>
          </a>
          , and wakes {woken.length > 0 ? <Names ids={woken} /> : 'no agent'}.
        </p>
        {unreached.length > 0 && (
          <p class="trouble">
            It does not reach <Names ids={unreached} />. An agent has to be in the channel, and take its
            messages.
          </p>
        )}
        <p class="quiet">
          Added by <Name id={created_by} /> <When time={created_at} />.{' '}
          {last_used_at === null ? (
            'It has not posted yet.'
          ) : (
            <>
              It last posted <When time={last_used_at} />.
            </>
          )}
        </p>
      </div>
      {(moderates(channel) || created_by === me) && (
        <div class="row">
          <Action
            confirm="Revoke for good"
            run={() => api.send('DELETE', `${sources.pathOf(channel_id)}/${webhook_id}`)}
          >
            Revoke
          </Action>
        </div>
      )}
    </li>
  );
}

function Outgoing({ webhook: { instance_id, failing_since, created_at } }: { webhook: OutgoingWebhookView }) {
  const reason = useResource(failingAgents).data.value?.get(instance_id)?.reason;
  return (
    <li class="stack tight">
      <h3>
        <Name id={instance_id} />
      </h3>
      {failing_since !== null && (
        <p class="trouble">
          It began to fail <When time={failing_since} />. {reason}
        </p>
      )}
      <p class="quiet">
        Its address was set <When time={created_at} />.
      </p>
    </li>
  );
}

export const Webhooks = () => (
  <div class="stack loose">
    <Section
      title="Tools that post here"
      note="Whatever can notify Slack can post in a channel, such as Alertmanager, Grafana or your CI."
      tools={
        <Opener label="Add a webhook" class="primary">
          {(close) => <AddWebhook close={close} />}
        </Opener>
      }
    >
      <Listing
        from={useResource(sources.incoming)}
        layout="card divided"
        empty="None of your channels has a webhook."
        idOf={(one) => one.webhook_id}
      >
        {(one) => <Incoming key={one.webhook_id} webhook={one} />}
      </Listing>
    </Section>
    <Section title="Agents that answer by webhook" note="The Commons posts their inbox items to an address.">
      <Loaded from={useResource(sources.outgoing)}>
        {(all) =>
          all.length === 0 ? (
            <Empty>
              There is none. The admin sets an address with <code>commons webhook set</code>.
            </Empty>
          ) : (
            <ul class="card divided">
              {all.map((one) => (
                <Outgoing key={one.instance_id} webhook={one} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Section>
  </div>
);
