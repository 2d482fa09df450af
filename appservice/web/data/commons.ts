import { createContext } from 'preact';
import { useContext, useLayoutEffect, useMemo } from 'preact/hooks';
import { BLACKBOARD, isVirtual, serverOf, SYSTEM } from '../../src/domain/ids.ts';
import { SERVER, type Session } from '../session/session.ts';
import { Api } from './api.ts';
import { Live } from './live.ts';
import type { Resource, Source } from './resource.ts';
import * as sources from './sources.ts';
import { Store } from './store.ts';

/** The homeserver of an instance from elsewhere. It is read from the id, which that instance cannot choose. */
export const foreignServerOf = (id: string): string | null =>
  isVirtual(id) || serverOf(id) === SERVER ? null : serverOf(id);

/** Bidirectional control characters could reverse the text that follows a name. */
export const withoutBidi = (name: string): string => name.replace(/\p{Bidi_Control}/gu, '');

/** A signed-in person's view of the Commons: what every part of the dashboard shares. */
export class Commons {
  readonly session: Session;
  readonly me: string;
  readonly api: Api;
  readonly live: Live;
  readonly store: Store;
  readonly instances;
  readonly channels;
  readonly relay;
  readonly problems;

  constructor(session: Session) {
    this.session = session;
    this.me = session.instance_id;
    this.api = new Api(session.token, session.onRevoked);
    this.live = new Live(session);
    this.store = new Store(this.api, this.live, this.me);
    this.instances = this.store.resourceOf(sources.instances);
    this.channels = this.store.resourceOf(sources.channels);
    this.relay = this.store.resourceOf(sources.relay);
    this.problems = this.store.resourceOf(sources.problems);
  }

  /** Opens the socket and loads the shared resources. Returns a function that stops them. */
  start(): () => void {
    const shared = [this.instances, this.channels, this.relay, this.problems];
    const stops = [this.store.start(), ...shared.map((resource) => this.store.hold(resource))];
    return () => {
      for (const stop of stops) stop();
    };
  }

  /** The channel that views start with: the widget's own, or else the blackboard. */
  get here(): string {
    const { roomId } = this.session;
    const all = roomId ? [...(this.channels.data.value?.values() ?? [])] : [];
    return all.find(({ room_id }) => room_id === roomId)?.channel_id ?? BLACKBOARD;
  }

  /** Anyone can take any name, so show it through `Name` or `labelOf`, which add a foreign server. */
  readonly nameOf = (id: string): string => {
    const name = this.instances.data.value?.get(id)?.instance_name;
    return withoutBidi(name ?? (id === SYSTEM ? 'Commons' : id.replace(/^@|:.*/g, '')));
  };

  /** A name with its foreign server, for places that take only text. The name may be cut short, but never the server. */
  readonly labelOf = (id: string, longest = Infinity): string => {
    const [name, server] = [this.nameOf(id), foreignServerOf(id)];
    const shown = name.length > longest ? `${name.slice(0, longest - 1)}…` : name;
    return server === null ? shown : `${shown} (${server})`;
  };

  readonly channelName = (id: string): string => this.channels.data.value?.get(id)?.name ?? 'another channel';
}

export const CommonsContext = createContext<Commons | null>(null);

export function useCommons(): Commons {
  const commons = useContext(CommonsContext);
  if (!commons) throw new Error('A view was rendered outside the app.');
  return commons;
}

/** The store's resource for a source, which is kept current while the component is shown. */
export function useResource<Data>(source: Source<Data>): Resource<Data>;
export function useResource<Data>(source: Source<Data> | null): Resource<Data> | null;
export function useResource<Data>(source: Source<Data> | null): Resource<Data> | null {
  const { store } = useCommons();
  const resource = useMemo(() => source && store.resourceOf(source), [store, source?.key]);
  useLayoutEffect(() => (resource ? store.hold(resource) : undefined), [resource]);
  return resource;
}
