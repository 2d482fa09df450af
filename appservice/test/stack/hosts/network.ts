// Several hosts on one machine, each in a network namespace, with a switch and a DNS server between them.
//
// All of it lives inside one more set of namespaces, with mounts and process ids of its own. So no name can clash with
// another run's, the machine's own network is never touched, and nothing in there has a route out. The first process
// in there reads from a pipe of ours. However we end, that pipe closes, and the kernel removes everything.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onCleanup, scratchFolder } from '../../support/cleanup.ts';
import { Command } from '../../support/command.ts';
import { findNetworkTools } from '../../support/find-tools.ts';

const UNSHARE = ['--net', '--mount', '--ipc', '--pid', '--fork', '--kill-child', '--mount-proc'];

export const SUBNET = '10.77.0.0/24';
const addressOf = (place: number) => `10.77.0.${place}`;
const SWITCH = addressOf(1);

/** Null if this process can make namespaces. */
export function whyNoNamespaces(): string | null {
  if (process.platform !== 'linux') return 'only Linux has network namespaces';
  const { status, stderr, error } = spawnSync('unshare', [...UNSHARE, 'true'], { encoding: 'utf8' });
  return status === 0 ? null : `namespaces cannot be made here: ${error?.message ?? stderr.trim()}`;
}

/** With /run hidden, a resolver of the machine's cannot be reached through its socket either. */
const SET_UP = `set -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
resolver=$(readlink -m /etc/resolv.conf)
case $resolver in /run/*) install -D /dev/null "$resolver" ;; esac
mount --bind "$1" "$resolver"
ip link set lo up
ip link add name switch type bridge
ip address add ${SWITCH}/24 dev switch
ip link set switch up
echo ready
cat`;

/** A machine's proxy is out of reach, and Synapse and curl would try it. */
const NO_PROXY = Object.fromEntries(
  Object.keys(process.env).flatMap((name) => (/_proxy$/i.test(name) ? [[name, undefined]] : [])),
);

/** A place where programs run. */
export interface Machine {
  start(args: string[], env?: NodeJS.ProcessEnv): Command;
  /** Gives what the program printed, or throws if it failed. */
  run(...args: string[]): Promise<string>;
}

export interface Host extends Machine {
  /** Pulls its cable out, or puts it back. */
  setLink(state: 'up' | 'down'): Promise<unknown>;
}

/** `hosts` gives each host's DNS names. `outside` is on the same network, and is none of them. */
export async function startNetwork<Name extends string>(hosts: Record<Name, string[]>) {
  await findNetworkTools();
  const resolver = join(scratchFolder('network'), 'resolv.conf');
  writeFileSync(resolver, `nameserver ${SWITCH}\n`);
  const first = new Command(['unshare', ...UNSHARE, 'sh', '-c', SET_UP, 'sh', resolver]);
  const stop = () => first.signal('SIGKILL');
  onCleanup(stop);
  await first.prints(/ready/);

  const namespaces = ['--net', '--mount', '--ipc', `--pid=/proc/${first.pid}/ns/pid_for_children`];
  function machine(...entering: string[]): Machine {
    function start(args: string[], env?: NodeJS.ProcessEnv) {
      const command = new Command(['nsenter', `--target=${first.pid}`, ...namespaces, ...entering, ...args], {
        env: { ...NO_PROXY, ...env },
      });
      // nsenter passes no signal on, so its program ends only with the whole network.
      onCleanup(stop);
      return command;
    }
    return {
      start,
      async run(...args) {
        const { code, stdout, stderr } = await start(args).ended;
        if (code !== 0) throw new Error(`${args.join(' ')} failed: ${stderr}${stdout}`);
        return stdout;
      },
    };
  }

  const outside = machine();
  const ip = (line: string) => outside.run('ip', ...line.split(' '));
  const made = {} as Record<Name, Host>;
  const records: string[] = [];
  for (const [index, name] of (Object.keys(hosts) as Name[]).entries()) {
    const address = addressOf(index + 2);
    const setLink = (state: string) => ip(`link set to-${name} ${state}`);
    await ip(`netns add ${name}`);
    await ip(`link add name to-${name} master switch type veth peer name eth0 netns ${name}`);
    await ip(`-netns ${name} address add ${address}/24 dev eth0`);
    for (const device of ['lo', 'eth0']) await ip(`-netns ${name} link set ${device} up`);
    await setLink('up');
    made[name] = { ...machine('nsenter', `--net=/run/netns/${name}`), setLink };
    records.push(...hosts[name].map((one) => `--host-record=${one},${address}`));
  }
  // It goes into the background once it listens.
  const alone = ['--conf-file=/dev/null', '--no-resolv', '--no-hosts', '--local=/#/', '--pid-file'];
  await outside.run('dnsmasq', ...alone, ...records);
  return { hosts: made, outside, pid: first.pid };
}
