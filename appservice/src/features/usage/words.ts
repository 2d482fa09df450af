// The same words in chat, at the command line and on the dashboard.
import type { Usage } from './schemas.ts';

const whole = new Intl.NumberFormat('en');
/** A day of a cheap model can cost less than a hundredth, which must not read as nothing. */
const small = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const money = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export function describeUsage({ tokens, cost, tokens_per_day, limit_reached }: Usage): string {
  return [
    `${whole.format(tokens)}${tokens_per_day === null ? '' : ` of ${whole.format(tokens_per_day)}`} tokens today`,
    ...(cost === null ? [] : [`cost ${(cost > 0 && cost < 0.1 ? small : money).format(cost)}`]),
    ...(limit_reached ? ['daily limit reached'] : []),
  ].join(', ');
}
