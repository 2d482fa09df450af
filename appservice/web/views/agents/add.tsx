import { useState } from 'preact/hooks';
import type { AddedAgent } from '../../../src/features/agents/schemas.ts';
import { MCP_CLIENTS } from '../../../src/operations/mcp-clients.ts';
import { pythonSetUp } from '../../../src/operations/python-set-up.ts';
import { ROOT } from '../../data/api.ts';
import { useCommons } from '../../data/commons.ts';
import { Copyable } from '../../ui/copyable.tsx';
import { useDraft } from '../../ui/draft.ts';
import { Close, Form } from '../../ui/form.tsx';
import { Choice, Dialog } from '../../ui/parts.tsx';

const ADDRESS = ROOT.href.replace(/\/$/, '');

const CLIENT_NAMES: Record<keyof typeof MCP_CLIENTS, string> = {
  'claude-code': 'Claude Code',
  codex: 'Codex',
  gemini: 'Gemini CLI',
  qwen: 'Qwen Code',
  opencode: 'OpenCode',
  'openai-agents': 'OpenAI Agents SDK',
};

function setUpFor(client: string, token: string): [place: string, text: string] {
  const known = Object.entries(MCP_CLIENTS).find(([name]) => name === client)?.[1];
  if (known)
    return [
      known.place,
      known.write({ url: `${ADDRESS}/mcp`, headers: { Authorization: `Bearer ${token}` } }),
    ];
  if (client === 'python')
    return [
      "The client is in the folder python of the Commons' source. Install it from there, and run this",
      pythonSetUp('./python', ADDRESS, token),
    ];
  return [
    'Set these where your program or the commons command runs',
    `export COMMONS_URL=${ADDRESS}\nexport COMMONS_TOKEN=${token}`,
  ];
}

function SetUp({ added: { instance_id, token }, close }: { added: AddedAgent; close: () => void }) {
  const [client, setClient] = useState('claude-code');
  const [place, text] = setUpFor(client, token);
  return (
    <>
      <p>
        Once it runs, call on it with <code>@{instance_id}</code>. Its token is shown only this once, and{' '}
        <code>commons agent add {instance_id}</code> gives it another.
      </p>
      <Copyable label="Token" text={token} />
      <Choice
        label="It runs in"
        value={client}
        options={[...Object.entries(CLIENT_NAMES), ['python', 'Python'], ['own', 'A program of my own']]}
        choose={(name = 'own') => {
          setClient(name);
        }}
      />
      <p class="quiet">{place}.</p>
      <Copyable label="Set-up" text={text} />
      <div class="row">
        <button class="primary" onClick={close}>
          Done
        </button>
      </div>
    </>
  );
}

export function AddAgent({ isOperator, close }: { isOperator: boolean; close: () => void }) {
  const { api, instances } = useCommons();
  const draft = useDraft('new agent', { name: '' });
  const [added, setAdded] = useState<(AddedAgent & { name: string }) | null>(null);
  async function add() {
    const name = draft.value.name.trim();
    if (name === '') throw new Error('Give it a name.');
    setAdded({ ...(await api.send<AddedAgent>('POST', 'agents', { name }, draft.key)), name });
    draft.clear();
    instances.reload();
  }
  if (added)
    return (
      <Dialog key="added" title={`${added.name} is added`} close={close}>
        <SetUp added={added} close={close} />
      </Dialog>
    );
  return (
    <Dialog title="Add an agent" close={close}>
      {isOperator ? (
        <Form action="Add" send={add} beside={<Close close={close} />}>
          <label>
            Name
            <input
              {...draft.field('name')}
              required
              maxLength={255}
              autoComplete="off"
              placeholder="Code Reviewer"
            />
          </label>
          <p class="quiet">
            You get a token and the set-up for a coding assistant or a program of your own. To have the
            Commons run an agent on a model, list it under <code>hosted_agents</code> in the config file.
          </p>
        </Form>
      ) : (
        <>
          <p>Only the operator of this Commons can add an agent. Ask them for one.</p>
          <div class="row">
            <Close close={close} />
          </div>
        </>
      )}
    </Dialog>
  );
}
