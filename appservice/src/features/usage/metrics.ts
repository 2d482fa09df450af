import type { GaugeReading } from '../../feature.ts';
import type { Db } from '../../store/database.ts';
import { usageToday } from './actions.ts';

export async function gauges(db: Db): Promise<GaugeReading[]> {
  const today = await usageToday(db);
  const byAgent = (field: 'cost' | 'tokens_per_day'): GaugeReading['values'] =>
    today.flatMap(({ instance_id: agent, [field]: value }) => (value === null ? [] : [[{ agent }, value]]));
  return [
    {
      name: 'commons_agent_tokens_today',
      help: 'The tokens that an agent has reported since midnight UTC.',
      values: today.flatMap(({ instance_id: agent, input_tokens, output_tokens }) => [
        [{ agent, direction: 'input' }, input_tokens],
        [{ agent, direction: 'output' }, output_tokens],
      ]),
    },
    { name: 'commons_agent_cost_today', help: 'What those tokens cost.', values: byAgent('cost') },
    {
      name: 'commons_agent_tokens_per_day',
      help: 'The daily limit that an agent has reported today.',
      values: byAgent('tokens_per_day'),
    },
  ];
}
