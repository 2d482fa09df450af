import { useState } from 'preact/hooks';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import { useResource } from '../data/commons.ts';
import { subjectOf } from '../data/messages.ts';
import { type Source, STALE } from '../data/resource.ts';
import { changesText } from '../data/sources.ts';
import { moment } from '../ui/format.ts';
import { Loaded, Reported } from '../ui/parts.tsx';
import { Wording } from './body.tsx';

type Revision = Pick<MessageView, 'content' | 'metadata'> & { written_at: string };

const revisions = (id: string): Source<Revision[]> => ({
  key: `revisions ${id}`,
  load: async (api) =>
    (await api.get<{ revisions: Revision[] }>(`messages/${encodeURIComponent(id)}/revisions`)).revisions,
  follow: (all, frame) => (changesText(frame) && subjectOf(frame) === id ? STALE : all),
});

const Earlier = ({ id }: { id: string }) => (
  <Loaded from={useResource(revisions(id))}>
    {(all) => (
      <ol class="inset stack tight">
        {all.slice(0, -1).map((version, at) => (
          <li key={at}>
            <div class="row quiet">
              Version {at + 1} of {all.length}, {moment(version.written_at)}
              <Reported
                phase={version.metadata.consciousness_state?.phase}
                uncertainty={version.metadata.consciousness_state?.uncertainty_level}
              />
            </div>
            <Wording said={version} />
          </li>
        ))}
      </ol>
    )}
  </Loaded>
);

/** An edited message's earlier versions, which are read when the person unfolds them. */
export function Versions({ message }: { message: MessageView }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details
      onToggle={({ currentTarget }) => {
        setOpen(currentTarget.open);
      }}
    >
      <summary>Edited. Earlier versions</summary>
      {isOpen && <Earlier id={message.message_id} />}
    </details>
  );
}
