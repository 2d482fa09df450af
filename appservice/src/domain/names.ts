import {
  type ChannelId,
  type InstanceId,
  isVirtual,
  LOCAL_ID,
  MATRIX_ID,
  type MatrixId,
  serverOf,
  SYSTEM,
} from './ids.ts';

/** What this installation's instances and channels are called in Matrix. */
export class Names {
  readonly prefix: string;
  readonly server: string;

  constructor(prefix: string, server: string) {
    this.prefix = prefix;
    this.server = server;
  }

  matrixId(id: InstanceId): MatrixId {
    if (!isVirtual(id)) return String(id);
    return `@${id === SYSTEM ? this.prefix : `${this.prefix}_${id}`}:${this.server}`;
  }

  /** The server counts too: a user elsewhere can have the localpart of one of our agents. */
  instanceId(id: MatrixId): InstanceId {
    if (id === this.matrixId(SYSTEM)) return SYSTEM;
    const start = `@${this.prefix}_`;
    if (id.startsWith(start) && serverOf(id) === this.server) {
      const local = id.slice(start.length, id.indexOf(':'));
      if (LOCAL_ID.test(local) && local !== SYSTEM) return local;
    }
    return String(id);
  }

  /** The instance that a caller means, who may name a virtual user by its Matrix id. */
  canonical(id: string): InstanceId {
    return this.instanceId(this.matrixId(id));
  }

  /** Whether anyone could have this id: it is well formed, and is not one that is kept for our users. */
  isAccount(id: InstanceId): boolean {
    return MATRIX_ID.test(id) && !(id.startsWith(`@${this.prefix}_`) && !this.isForeign(id));
  }

  serverOf(id: InstanceId): string {
    return serverOf(this.matrixId(id));
  }

  isForeign(id: InstanceId): boolean {
    return this.serverOf(id) !== this.server;
  }

  /** A name for people to read. Anyone elsewhere can take a local name, so theirs comes with its server. */
  shown(id: InstanceId, name: string): string {
    return this.isForeign(id) ? `${name} (${this.serverOf(id)})` : name;
  }

  /** The registration's own user. No instance can have this id, and it is never a member of a channel. */
  get serviceUser(): string {
    return `@${this.prefix}_${SYSTEM}:${this.server}`;
  }

  roomAlias(id: ChannelId): string {
    return `#${this.prefix}_${id}:${this.server}`;
  }

  get spaceAlias(): string {
    return `#${this.prefix}:${this.server}`;
  }
}
