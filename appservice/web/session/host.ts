import { type INotifyCapabilitiesActionRequest, WidgetApi, WidgetApiToWidgetAction } from 'matrix-widget-api';
import type { OpenIdToken, Reaction } from './session.ts';

const NOTIFIED = `action:${WidgetApiToWidgetAction.NotifyCapabilities}`;
const SEND_REACTIONS = 'org.matrix.msc2762.send.event:m.reaction';

/** The Matrix client that shows the widget. */
export class Host {
  readonly roomId: string | null;
  readonly #api: WidgetApi;
  readonly #ready: Promise<unknown>;
  #approved: string[] | undefined;

  /** It must be made before the frame has loaded, which is when the client starts to talk. */
  constructor(widgetId: string, roomId: string | null) {
    this.#api = new WidgetApi(widgetId, '*');
    this.roomId = roomId;
    this.#ready = new Promise((resolve) => this.#api.once('ready', resolve));
    // The library records only the first notification of capabilities, so later ones are tracked here.
    this.#api.on(NOTIFIED, ({ detail }: CustomEvent<INotifyCapabilitiesActionRequest>) => {
      this.#approved = detail.data.approved;
    });
    this.#api.requestCapability(SEND_REACTIONS);
    this.#api.start();
  }

  async requestOpenId(): Promise<OpenIdToken> {
    await this.#ready;
    return this.#api.requestOpenIDConnectToken().catch(() => {
      throw new Error(
        'Your Matrix client did not confirm who you are. Try again, and allow it when it asks.',
      );
    });
  }

  readonly react = async (roomId: string, reaction: Reaction): Promise<unknown> => {
    const elsewhere = roomId !== this.roomId;
    await this.#obtain([SEND_REACTIONS, ...(elsewhere ? [`org.matrix.msc2762.timeline:${roomId}`] : [])]);
    const content = { 'm.relates_to': { rel_type: 'm.annotation', ...reaction } };
    return this.#api.sendRoomEvent('m.reaction', content, elsewhere ? roomId : undefined);
  };

  /** Asks for capabilities that were declined at first, or were not needed until now. */
  async #obtain(capabilities: string[]): Promise<void> {
    const granted = () => capabilities.every((one) => this.#approved?.includes(one) ?? true);
    if (granted()) return;
    const answered = new Promise((resolve) => this.#api.once(NOTIFIED, resolve));
    this.#api.requestCapabilities(capabilities);
    await Promise.all([this.#api.updateRequestedCapabilities(), answered]);
    if (!granted()) {
      throw new Error(
        "Your Matrix client did not let the widget vote. Allow it, or click 🌀 on the proposal's card.",
      );
    }
  }
}
