import { AppServiceRegistration } from 'matrix-appservice-bridge';
import type { Config } from '../config/schema.ts';
import { SYSTEM } from '../domain/ids.ts';

export function registrationOf({ appservice, homeserver }: Config): AppServiceRegistration {
  const registration = new AppServiceRegistration(appservice.url);
  registration.setId(appservice.id);
  registration.setAppServiceToken(appservice.as_token);
  registration.setHomeserverToken(appservice.hs_token);
  // Not the bot: Synapse does not let this user sync, and the bot needs that to receive the keys of encrypted rooms.
  registration.setSenderLocalpart(`${appservice.prefix}_${SYSTEM}`);

  // Synapse anchors a pattern at its start only and does not check the server, so without the `$`
  // @commons_x:example.org.evil.net would be ours. The bare prefix is the bot, and the space.
  const server = homeserver.server_name.replace(/[.[\]]/g, '\\$&');
  const names = `${appservice.prefix}(_[^:]*)?:${server}$`;
  registration.addRegexPattern('users', `^@${names}`, true);
  registration.addRegexPattern('aliases', `^#${names}`, true);
  return registration;
}
