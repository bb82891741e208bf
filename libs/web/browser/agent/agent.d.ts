// The relay defines these at the top of the script.
declare var VERSION: string;
declare var STYLE: string;

interface Problem {
  code: string;
  message: string;
}

/** Talks to the relay until it is closed. */
interface Link {
  /** Repeats the request until the relay answers or refuses it. A `body` is JSON text.
   * Once `mayRepeat` says no, silence counts as a refusal. */
  call(
    method: string,
    path: string,
    body: string | null,
    onAnswer: (answer: any) => void,
    onRefusal?: (problem: Problem) => void,
    mayRepeat?: () => boolean
  ): void;
  /** No request is repeated, and no answer is passed on, from now on. */
  close(): void;
  longestPause: number;
  session: string | null;
}

interface Task {
  unit: number;
  count: number;
  attempt: number;
  cases?: { patterns?: string[] };
}

interface Job {
  id: string;
  run: number;
  bundle: string;
  role: string;
  properties: Record<string, string>;
  has_secrets: boolean;
  unattended: boolean;
  tasks: Task[];
  open_ended: boolean;
  lease: number;
}

interface Unit {
  name: string;
  timeout: number;
  roles?: Record<string, string>;
  action: { script?: { files: string[] }; page?: { file: string } };
}

interface Manifest {
  name: string;
  properties: Record<string, string>;
  type: string;
  servers?: unknown[];
  partner?: { scripts: string[]; commands: Record<string, string[]> };
  units: Unit[];
}

interface JobServers {
  instance: string;
  servers: ScriptUnit["servers"];
}

interface Mail {
  number: number;
  from: string;
  topic: string;
  body: any;
}

/** What a frame can ask of the agent. Each may throw, and answers through its first argument. */
type Operations = Record<string, (reply: (value?: unknown) => void, first: string, second: string) => void>;

interface Answer {
  key: string;
  verdict: string;
  message: string;
}

interface RunningUnit {
  answer(answer: Answer): void;
  /** Passes on what another role has sent. */
  mail(mail: Mail): void;
  /** Ends the unit now. The status goes to the running test, or else to the unit. */
  abort(status: string, message: string): void;
  /** Removes the frame, and reports nothing. */
  drop(): void;
}
