import { type Browser, chromium } from 'playwright-core';
import { onCleanup } from './cleanup.ts';
import { findChromium } from './find-chromium.ts';

/** Headless Chromium, which can resolve no name but localhost. Under jest it closes after the file's last test. */
export async function launchBrowser(): Promise<Browser> {
  const browser = await chromium.launch({
    executablePath: await findChromium(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
    ],
  });
  onCleanup(() => browser.close());
  return browser;
}
