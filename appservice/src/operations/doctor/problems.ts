// The problems that the service has noticed in itself. Each is a check of its own, under its name.
import { z } from 'zod';
import { type HealthProblem, healthProblem, PROBLEM_NAMES, problemNamed } from '../../domain/health.ts';
import { diskProblem } from '../../store/disk.ts';
import { type CheckResult, type Deployment, fine, skipped, warning, wrong } from './finding.ts';
import { type Reply, request } from './request.ts';

type Results = Record<string, CheckResult>;

const resultsOf = (problems: HealthProblem[]): Results =>
  Object.fromEntries(
    problems.map(({ name, stops_work, summary, detail, fix }) => [
      name,
      (stops_work ? wrong : warning)(detail === null ? summary : `${summary} ${detail}`, fix),
    ]),
  );

/** For when the service cannot be asked. A full disk may be the reason. */
export async function examineDisk({ config }: Deployment): Promise<Results> {
  const found = await diskProblem(config.health).catch(() => null);
  return resultsOf(found ? [problemNamed(found.name, found.detail)] : []);
}

/** The details take a token, which cannot be checked while the database is away. `/readyz` always has the names. */
export async function examineProblems({ config }: Deployment, url: string, ready: Reply): Promise<Results> {
  const { body } = await request(`${url}/api/health`, config.api.admin_token);
  const names = z.array(z.string()).safeParse(ready.body.problems).data;
  if (!names) return { health: skipped('a service of this version') };
  const problems =
    z.array(healthProblem).safeParse(body.problems).data ??
    PROBLEM_NAMES.filter((name) => names.includes(name)).map((name) => problemNamed(name, null));
  return problems.length === 0
    ? { health: fine('The service has noticed no problem.') }
    : resultsOf(problems);
}
