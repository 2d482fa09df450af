// The least of a Matrix client: it shows a room's widget through matrix-widget-api, as Element does,
// and puts each of the widget's requests to the person.
import {
  ClientWidgetApi,
  type IOpenIDCredentials,
  type IOpenIDUpdate,
  type ISendEventDetails,
  type IWidget,
  OpenIDRequestState,
  type SimpleObservable,
  Widget,
  WidgetDriver,
} from 'matrix-widget-api';

const given = JSON.parse(decodeURIComponent(location.hash.slice(1))) as {
  homeserver: string;
  userId: string;
  accessToken: string;
  roomId: string;
  widget: IWidget;
  theme: string;
};

async function call<Answer>(method: string, path: string[], body: unknown): Promise<Answer> {
  const response = await fetch(
    `${given.homeserver}/_matrix/client/v3/${path.map(encodeURIComponent).join('/')}`,
    {
      method,
      headers: { authorization: `Bearer ${given.accessToken}` },
      body: JSON.stringify(body),
    },
  );
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Answer;
}

function ask(question: string): Promise<boolean> {
  const prompt = document.body.appendChild(document.createElement('fieldset'));
  prompt.append(Object.assign(document.createElement('legend'), { textContent: question }));
  return new Promise((resolve) => {
    for (const textContent of ['Allow', 'Decline']) {
      const onclick = () => {
        prompt.remove();
        resolve(textContent === 'Allow');
      };
      prompt.append(Object.assign(document.createElement('button'), { textContent, onclick }));
    }
  });
}

class Driver extends WidgetDriver {
  override async validateCapabilities(requested: Set<string>): Promise<Set<string>> {
    return (await ask([...requested].join(' '))) ? requested : new Set();
  }

  override askOpenID(observer: SimpleObservable<IOpenIDUpdate>): void {
    observer.update({ state: OpenIDRequestState.PendingUserConfirmation });
    void ask('identity').then(async (allowed) => {
      const path = ['user', given.userId, 'openid', 'request_token'];
      observer.update(
        allowed
          ? { state: OpenIDRequestState.Allowed, token: await call<IOpenIDCredentials>('POST', path, {}) }
          : { state: OpenIDRequestState.Blocked },
      );
    });
  }

  override async sendEvent(
    type: string,
    content: unknown,
    _key?: string | null,
    room?: string | null,
  ): Promise<ISendEventDetails> {
    const roomId = room ?? given.roomId;
    const path = ['rooms', roomId, 'send', type, crypto.randomUUID()];
    return { roomId, eventId: (await call<{ event_id: string }>('PUT', path, content)).event_id };
  }
}

const widget = new Widget(given.widget);
const frame = Object.assign(document.createElement('iframe'), { width: '420', height: '600' });
frame.sandbox.value = 'allow-forms allow-popups allow-same-origin allow-scripts';
frame.src = widget.getCompleteUrl({
  currentUserId: given.userId,
  widgetRoomId: given.roomId,
  clientTheme: given.theme,
});
document.body.append(frame);
new ClientWidgetApi(widget, frame, new Driver()).setViewedRoomId(given.roomId);
