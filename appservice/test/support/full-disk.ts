import type { Commons } from './commons.ts';

/** Makes PostgreSQL answer the ledger's writes as it does on a full disk. Returns what makes room again. */
export async function fillDisk(commons: Commons): Promise<() => Promise<unknown>> {
  await commons.sql(`
    CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$;
    CREATE TRIGGER no_space BEFORE INSERT ON feed FOR EACH ROW EXECUTE FUNCTION no_space()`);
  return () => commons.sql('DROP FUNCTION IF EXISTS no_space CASCADE');
}
