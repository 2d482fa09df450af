import { CommonsError } from '../../../domain/errors.ts';

const STATUS = { no_text: 400, channel_is_archived: 410 } as const;

/** A refusal for which Slack has a word of its own, and we have no code. */
export class SlackError extends CommonsError {
  readonly word: keyof typeof STATUS;
  readonly status: number;

  constructor(word: keyof typeof STATUS, message: string) {
    super('invalid_request', message);
    this.word = word;
    this.status = STATUS[word];
  }
}
