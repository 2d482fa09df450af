// One agent: what it is doing, what it has used and said, and its settings.
import type { InstanceView } from '../../../src/domain/schemas/views.ts';
import type { Work } from '../../../src/features/agents/schemas.ts';
import type { Usage } from '../../../src/features/usage/schemas.ts';
import { describeUsage } from '../../../src/features/usage/words.ts';
import { useCommons, useResource } from '../../data/commons.ts';
import { instance as instanceSource } from '../../data/sources.ts';
import { Message } from '../../message/message.tsx';
import { isCurrent } from '../../ui/format.ts';
import { Listing } from '../../ui/listing.tsx';
import { Avatar, Loaded, Name, Problem, Section, When } from '../../ui/parts.tsx';
import { linkTo, linkToMessage } from '../../ui/place.ts';
import { A2a } from './a2a.tsx';
import { Why } from './conditions.tsx';
import { Controls } from './controls.tsx';
import { Chips, SelfReport } from './roster.tsx';
import { Settings } from './settings.tsx';
import * as sources from './sources.ts';
import { type Agent, usePowers, useTeam } from './team.ts';

function WorkLink({ work: { task_id, channel_id, message_id } }: { work: Work }) {
  const isReadable = useCommons().channels.data.value?.has(channel_id);
  const [href, label] =
    task_id !== null
      ? [linkTo('tasks', { task: task_id }), 'Open the task']
      : isReadable
        ? [linkToMessage(message_id, channel_id), 'Open in Talk']
        : [linkTo('waiting'), 'Answer it'];
  return (
    <a class="button plain links" href={href}>
      {label}
    </a>
  );
}

function Summary({ agent }: { agent: Agent }) {
  const { instance, conditions } = agent;
  const { instance_id: id, metadata, last_seen, removed_at } = instance;
  const capabilities = [metadata.capabilities].flat().filter((one) => typeof one === 'string');
  return (
    <div class="card stack">
      <div class="agent">
        <Avatar id={id} />
        <div>
          <div class="row agent-heading">
            <h2>
              <Name id={id} />
            </h2>
            {removed_at ? <span class="chip">Removed</span> : <Chips agent={agent} />}
          </div>
          <p class="quiet">
            {metadata.hosted === true && 'Hosted here. '}
            {!removed_at && (
              <>
                Call on it with <code>{id.startsWith('@') ? id : `@${id}`}</code>.{' '}
              </>
            )}
            {!isCurrent(instance) && last_seen !== null && (
              <>
                Last seen <When time={last_seen} />.
              </>
            )}
          </p>
          {capabilities.length > 0 && (
            <p class="quiet">
              Good at: <bdi>{capabilities.join(', ').replaceAll('_', ' ')}</bdi>
            </p>
          )}
          <SelfReport of={instance} />
        </div>
        {!removed_at && <Controls agent={agent} />}
      </div>
      {conditions.length > 0 && !removed_at && (
        <ul class="divided conditions">
          {conditions.map((condition) => (
            <li class="row spread">
              <p class={condition.state === 'failing' ? 'trouble' : undefined}>
                <Why condition={condition} />
              </p>
              {condition.kind === 'work' && <WorkLink work={condition.work} />}
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

const Tokens = ({ usage }: { usage: Usage | undefined }) => (
  <Section title="Tokens">
    <div class="card stack tight">
      <p class={usage ? undefined : 'quiet'}>
        {usage ? describeUsage(usage) : 'It has reported none today.'}
      </p>
      {usage && usage.tokens_per_day !== null && (
        <progress value={usage.tokens} max={usage.tokens_per_day} aria-label="Share of its daily limit" />
      )}
      {usage?.models.map(({ model, input_tokens, output_tokens }) => (
        <p key={model} class="quiet">
          <bdi>{model}</bdi>: {input_tokens.toLocaleString('en')} in, {output_tokens.toLocaleString('en')} out
        </p>
      ))}
    </div>
  </Section>
);

function Page({ instance }: { instance: InstanceView }) {
  const { instance_id: id, metadata, removed_at } = instance;
  const { agentOf, error, reload } = useTeam();
  const { isOperator } = usePowers();
  const said = useResource(sources.messagesOf(id));
  const agent = agentOf?.(instance);
  if (!agent) return <p class="loading quiet">Loading…</p>;
  return (
    <>
      <Problem message={error} retry={reload} />
      <Summary agent={agent} />
      <div class="split">
        <Section title="Latest answers" note="From the channels that you can read.">
          <Listing
            from={said}
            layout="card divided"
            empty="It has said nothing there."
            idOf={(one) => one.message_id}
          >
            {(message) => (
              <li key={message.message_id}>
                <Message message={message} inChannel />
              </li>
            )}
          </Listing>
        </Section>
        <div class="stack loose lead">
          <Tokens usage={agent.usage} />
          {isOperator && metadata.hosted === true && !removed_at && <Settings id={id} />}
          {isOperator && !id.startsWith('@') && id !== 'system' && !removed_at && <A2a id={id} />}
        </div>
      </div>
    </>
  );
}

export function AgentPage({ id }: { id: string }) {
  const listed = useCommons().instances.data.value?.get(id);
  // The directory follows presence, but lacks those who were removed.
  const looked = useResource(listed ? null : instanceSource(id));
  return (
    <div class="stack loose">
      <a class="button plain back" href={linkTo('agents')}>
        ‹ All agents
      </a>
      {listed && <Page instance={listed} />}
      {looked && (
        <Loaded from={looked} gone="There is no such agent.">
          {(instance) => <Page instance={instance} />}
        </Loaded>
      )}
    </div>
  );
}
