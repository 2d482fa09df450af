import type { AgentSettings, ModelSettings } from '../config/hosted.ts';
import type { Host } from './context.ts';
import { HostedAgent } from './hosted-agent.ts';
import type { Choices } from './settings.ts';

type Models = Record<string, ModelSettings>;

/** A model and its fallbacks. Two models may name each other, and each is then tried once. */
function chainFrom(first: string | null, models: Models): ModelSettings[] {
  const chain = new Set<ModelSettings>();
  for (let name = first; name !== null;) {
    const model = models[name];
    if (!model || chain.has(model)) break;
    chain.add(model);
    name = model.fallback;
  }
  return [...chain];
}

/** Keeps the hosted agents online. */
export class Runner {
  readonly #host: Host;
  readonly #agents = new Map<string, HostedAgent>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Starts, changes and stops agents to match. An answer that is under way finishes with the settings it began with. */
  async apply(agents: Record<string, AgentSettings>, models: Models): Promise<void> {
    const transcribers = ['transcription', ...Object.values(agents).map((one) => one.transcription)];
    const names = Object.keys(models).filter((name) => !transcribers.includes(name));
    const choices: Choices = new Map(names.map((name) => [name, chainFrom(name, models)]));
    for (const [id, settings] of Object.entries(agents)) {
      const plan = {
        id,
        settings,
        models: chainFrom(settings.model, models),
        transcribers: chainFrom(settings.transcription, models),
      };
      const running = this.#agents.get(id);
      const offered = settings.model === null ? new Map() : choices;
      if (running) running.follow(plan, offered);
      else this.#agents.set(id, new HostedAgent(this.#host, plan, offered));
    }
    const dropped = [...this.#agents].filter(([id]) => !Object.hasOwn(agents, id));
    for (const [id] of dropped) this.#agents.delete(id);
    await Promise.all(dropped.map(([, agent]) => agent.stop({ forGood: true })));
  }

  /** Unfinished items go back to their inboxes. */
  async stop(): Promise<void> {
    await Promise.all([...this.#agents.values()].map((agent) => agent.stop({ forGood: false })));
  }
}
