/** What passes between the agent and a unit's frame, over a port that the frame hands out when it has loaded. */
type Message = [kind: string, value: any];

type Facts = Record<string, string | number | boolean>;

/** The agent's `start` message to the frame of a script unit. */
interface ScriptUnit {
  name: string;
  /** The address of the pack's root, with a final slash. */
  root: string;
  files: string[];
  timeout: number;
  patterns: string[];
  properties: Record<string, string>;
  secrets: string[];
  facts: Facts;
  unattended: boolean;
  isBenchmark: boolean;
  servers?: Record<string, { host: string; port: number; url: string }>;
  roles: string[];
  /** Set on a partner: its own role, and the operations that the pack defines as commands. */
  role?: string;
  commands?: string[];
}

/** The protocol's result event. */
interface Outcome {
  case?: string;
  status: string;
  message?: string;
  duration_ms?: number;
  log?: string;
  measurements?: { name: string; value: number; unit: string; better?: string; samples?: number[] }[];
  load?: Record<string, number>;
}
