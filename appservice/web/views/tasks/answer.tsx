import type { StepView, TaskView } from '../../../src/features/tasks/schemas.ts';
import { useCommons } from '../../data/commons.ts';
import { useDraft } from '../../ui/draft.ts';
import { Form } from '../../ui/form.tsx';
import { Markdown } from '../../ui/text.tsx';
import { contentOf } from '../talk/composer.tsx';

/** A step's question. The answer is the person's own message in the task's channel, which they join if need be. */
export function Answer({
  task: { task_id, channel_id, room_id, encrypted },
  step,
}: {
  task: TaskView;
  step: StepView;
}) {
  const { channels, session } = useCommons();
  const draft = useDraft(`answer ${task_id} ${step.step}`, { text: '' });
  async function send() {
    const text = draft.value.text.trim();
    if (text === '') throw new Error('Write your answer first.');
    if (room_id === null)
      throw new Error("The task's channel has not reached Matrix yet. Try again shortly.");
    if (!channels.data.value?.get(channel_id)?.role) {
      if (!session.matrix.join)
        throw new Error("First accept the invitation to the task's channel in your Matrix client.");
      await session.matrix.join(room_id);
    }
    await session.matrix.say(room_id, contentOf(text), draft.key);
    draft.clear();
  }
  // The page has no keys, so the homeserver could read what it sent.
  if (encrypted)
    return (
      <div class="inset">
        <Markdown source={step.question ?? ''} />
        <p class="quiet">This task is end-to-end encrypted, so answer in its room with your Matrix client.</p>
      </div>
    );
  return (
    <div class="inset">
      <Form action="Answer" send={send}>
        <Markdown source={step.question ?? ''} />
        <textarea
          {...draft.field('text')}
          aria-label="Your answer"
          placeholder="Your answer"
          rows={2}
          dir="auto"
        />
      </Form>
    </div>
  );
}
