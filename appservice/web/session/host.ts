import { type INotifyCapabilitiesActionRequest, WidgetApi, WidgetApiToWidgetAction } from 'matrix-widget-api';
import type { Matrix, OpenIdToken } from './session.ts';

const NOTIFIED = `action:${WidgetApiToWidgetAction.NotifyCapabilities}`;
const SEND = 'org.matrix.msc2762.send.event';
const SENDING = {
  'm.reaction': {
    capability: `${SEND}:m.reaction`,
    refusal: "vote. Allow it, or click 🌀 on the proposal's card.",
  },
  'm.room.message': {
    capability: `${SEND}:m.room.message#m.text`,
    refusal: 'write. Allow it, or write in the room.',
  },
  'm.room.redaction': {
    capability: `${SEND}:m.room.redaction`,
    refusal: 'remove that. Allow it, or remove it in the room.',
  },
};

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
    this.#api.requestCapability(SENDING['m.reaction'].capability);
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

  readonly matrix: Matrix = {
    react: (roomId, reaction) =>
      this.#send(roomId, 'm.reaction', { 'm.relates_to': { rel_type: 'm.annotation', ...reaction } }),
    redact: (roomId, redacts) => this.#send(roomId, 'm.room.redaction', { redacts }),
    say: (roomId, content) => this.#send(roomId, 'm.room.message', content),
  };

  async #send(roomId: string, type: keyof typeof SENDING, content: object) {
    const elsewhere = roomId !== this.roomId;
    const { capability, refusal } = SENDING[type];
    if (!(await this.#obtain([capability, ...(elsewhere ? [`org.matrix.msc2762.timeline:${roomId}`] : [])])))
      throw new Error(`Your Matrix client did not let the widget ${refusal}`);
    return this.#api.sendRoomEvent(type, content, elsewhere ? roomId : undefined);
  }

  /** Asks for capabilities that were declined at first, or were not needed until now. */
  async #obtain(capabilities: string[]): Promise<boolean> {
    const granted = () => capabilities.every((one) => this.#approved?.includes(one) ?? true);
    if (granted()) return true;
    const answered = new Promise((resolve) => this.#api.once(NOTIFIED, resolve));
    this.#api.requestCapabilities(capabilities);
    await Promise.all([this.#api.updateRequestedCapabilities(), answered]);
    return granted();
  }
}
