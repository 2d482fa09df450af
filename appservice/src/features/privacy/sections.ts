// All that one instance has put into the database, for its export.
import { z } from 'zod';
import type { ExportSection, Features } from '../../feature.ts';
import { AUTHOR } from '../../store/messages.ts';
import { personalData } from './schemas.ts';

type ChatSection = Exclude<keyof typeof personalData.shape, 'exported_at' | 'instance'>;

const CHAT_SOURCES: Record<ChatSection, [table: string, whose: string]> = {
  memberships: ['channel_members', 'instance_id = ?'],
  messages: ['channel_messages', `${AUTHOR} = ? AND deleted_at IS NULL`],
  revisions: ['message_revisions', 'sender_id = ?'],
  reactions: ['message_reactions', 'instance_id = ?'],
  states: ['consciousness_states', 'instance_id = ?'],
  pauses: ['pauses', 'paused_by = ?'],
  audit: ['audit_log', 'actor_id = ?'],
};

export type Section = ExportSection & { table: string };

export const sectionsOf = (features: Features): Section[] => [
  ...Object.entries(CHAT_SOURCES).map(([name, [table, whose]]) => ({
    name: name as ChatSection,
    table,
    whose,
    record: personalData.shape[name as ChatSection].element,
  })),
  ...features
    .flatMap((feature) => Object.entries(feature.tables ?? {}))
    .flatMap(([table, rules]) => (rules.export ? [{ table, ...rules.export }] : [])),
];

type SectionsIn<One> = One extends { tables: infer Tables }
  ? {
      [Name in keyof Tables]: Tables[Name] extends { export: infer Its extends ExportSection } ? Its : never;
    }[keyof Tables]
  : never;

export type PersonalData<List extends Features> = z.infer<typeof personalData> & {
  [One in SectionsIn<List[number]> as One['name']]: z.infer<One['record']>[];
};

/** The schema of a whole export. */
export function personalDataWith<List extends Features>(features: List): z.ZodType<PersonalData<List>> {
  const sections = sectionsOf(features).map(({ name, record }) => [name, z.array(record)] as const);
  const whole: z.ZodType = personalData.extend(Object.fromEntries(sections));
  return whole as z.ZodType<PersonalData<List>>;
}
