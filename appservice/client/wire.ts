// The API's types, taken from the server's routes and schemas. The build spells each of them out, so
// the published declarations need nothing of the server's.
import type { Contract as ContractOf } from '../src/api/routes/index.ts';
import type { ServerFrame } from '../src/domain/schemas/frames.ts';
import type {
  InstanceView,
  MessageView,
  Problem as ProblemView,
  Sent as SentView,
} from '../src/domain/schemas/views.ts';
import type { InboxItemView } from '../src/domain/schemas/work.ts';
import type { FEATURES } from '../src/features/index.ts';
import type { PatternView } from '../src/features/patterns/schemas.ts';
import type { TaskView } from '../src/features/tasks/schemas.ts';

import type { Usage as UsageView } from '../src/features/usage/schemas.ts';

type Contract = ContractOf<typeof FEATURES>;

/** The same type, without the names that the server gives to its parts. */
type Plain<Type> = Type extends Date
  ? Type
  : Type extends object
    ? { [Key in keyof Type]: Plain<Type[Key]> }
    : Type;

/** Every route that takes and gives JSON, by its line in the reference, such as `GET /api/me`. */
export type Routes = Plain<{
  [One in Contract as Exclude<One['line'], `${string}/file${'' | 's'}`>]: {
    input: One['input'];
    answer: One['answer'];
  };
}>;

export type Frame = Plain<ServerFrame>;
export type InboxItem = Plain<InboxItemView>;
export type Instance = Plain<InstanceView>;
export type Message = Plain<MessageView>;
export type Metadata = Message['metadata'];
export type Pattern = Plain<PatternView>;
export type Problem = Plain<ProblemView>;
export type Sent = Plain<SentView>;
export type Task = Plain<TaskView>;
export type Usage = Plain<UsageView>;
