// The routes that the homeserver calls. The library's own listener answers before anything is stored.
import { readEvents } from './reader.ts';
import express, { type ErrorRequestHandler, type Response, type Router } from 'express';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { Context } from '../actions/call.ts';
import { isSecret } from '../actions/tokens.ts';
import { isVirtual } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import { getInstance } from '../store/instances.ts';
import type { CatchUp } from './catch-up.ts';
import { lenient, type RoomEvent } from './codec/wire.ts';
import { takeEphemeral } from './ephemeral.ts';
import type { Intake } from './intake.ts';
import { PushOrder } from './push-order.ts';
import type { VirtualUsers } from './users.ts';

/** Synapse sends up to 100 events of 64 KiB, each with the content that it replaces, and never splits them. */
const BODY_LIMIT = '64mb';

/** A few are usual after any failed push. */
const MANY_SKIPS = 5;

const list = lenient(z.array(z.unknown()));
const transaction = z
  .object({ events: list, ephemeral: list, 'de.sorunome.msc2409.ephemeral': list })
  .catch({});

function refuse(response: Response, status: number, errcode: string, error: string): void {
  response.status(status).json({ errcode, error });
}

/** The age of the oldest local event. Remote events are left out, since their servers can claim any age. */
const ageOf = (events: RoomEvent[], names: Names): number =>
  events
    .filter(({ sender }) => !names.isForeign(names.instanceId(sender)))
    .reduce((oldest, { unsigned }) => Math.max(oldest, Number(unsigned.age) || 0), 0);

interface Parts {
  context: Context;
  intake: Intake;
  catchUp: CatchUp;
  users: VirtualUsers;
  log: Logger;
}

export function listener({ context, intake, catchUp, users, log }: Parts): Router {
  const router = express.Router();
  const order = new PushOrder();
  router.use((request, response, next) => {
    if (isSecret(request.get('authorization') ?? '', `Bearer ${context.config.appservice.hs_token}`)) next();
    else refuse(response, 403, 'M_FORBIDDEN', 'Wrong hs_token.');
  });

  // A transaction's id can be used again for other events, so events are known by their own.
  router.put(
    '/v1/transactions/:id',
    express.json({ limit: BODY_LIMIT, type: () => true }),
    async (request, response) => {
      const body = transaction.parse(request.body);
      const events = readEvents(body.events ?? []);
      if (order.skips(request.params.id, ageOf(events, context.names))) {
        catchUp.missPush();
        if (order.recentSkips >= MANY_SKIPS)
          context.ledger.health.note('pushes_missing', `There have been ${order.recentSkips} gaps.`, 60);
      }
      await catchUp.aheadOf(events);
      await intake.take(events);
      order.taken(request.params.id);
      for (const event of body.ephemeral ?? body['de.sorunome.msc2409.ephemeral'] ?? []) {
        await takeEphemeral(context, event).catch((error: unknown) => {
          log.warn({ err: error }, 'an ephemeral event was dropped');
        });
      }
      response.json({});
    },
  );

  router.post('/v1/ping', (_request, response) => void response.json({}));

  router.get('/v1/users/:id', async (request, response) => {
    const id = context.names.instanceId(request.params.id);
    if (isVirtual(id) && (await getInstance(context.db, id))) {
      await users.ensure(id);
      response.json({});
    } else refuse(response, 404, 'M_NOT_FOUND', 'There is no such instance.');
  });

  router.get('/v1/rooms/:alias', (_request, response) => {
    refuse(response, 404, 'M_NOT_FOUND', 'There is no such channel.');
  });

  router.use((_request, response) => {
    refuse(response, 404, 'M_UNRECOGNIZED', 'There is no such route.');
  });

  router.use(((error: unknown, _request, response, _next) => {
    const status = z.object({ status: z.int().min(400).max(499) }).safeParse(error).data?.status;
    if (status !== undefined) {
      refuse(response, status, status === 413 ? 'M_TOO_LARGE' : 'M_NOT_JSON', 'The body cannot be read.');
      return;
    }
    order.failed();
    log.warn({ err: error }, 'the homeserver was asked to try again');
    refuse(response, 503, 'M_UNKNOWN', 'Try again shortly.');
  }) satisfies ErrorRequestHandler);
  return router;
}
