/** The address at which a listener can be reached from its own machine. */
export function addressOf({ host, port }: { host: string; port: number }): string {
  const named = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return `http://${named.includes(':') ? `[${named}]` : named}:${port}`;
}
