/** What an agent provides to the test runtime. */
interface Host {
  properties: Record<string, string>;
  facts: Record<string, string | number | boolean>;
  /** Announces the registered tests; answers with the indices of those to run. */
  plan(names: string[]): number[];
  /** A test starts. After `timeoutMs` (0: never) the host calls `Suite.interrupt`. */
  begin(index: number, timeoutMs: number): void;
  end(status: "passed" | "failed" | "skipped" | "not_run" | "error" | "suspended", message: string): void;
  /** Something outside any test went wrong. */
  failUnit(message: string): void;
  /** Gives the unit an `error`, outside any test. */
  cannotJudge(message: string): void;
  log(text: string): void;
  /** `more` is JSON with further fields of the measurement: `better`, or `samples` in place of the value. */
  measure(name: string, value: number, unit: string, more: string): void;
  /** Whether the pack's type is `benchmark`. */
  isBenchmark?: boolean;
  readText(path: string): string;
  /** Puts a question to a tester, for `Suite.answer`. Either text may be empty. False: the run is unattended. */
  ask(text: string, page: string): boolean;
  /** Whether `call` takes this operation; docs/protocol.md lists them. */
  can?(operation: string): boolean;
  /** Starts an operation, whose outcome goes to `Suite.reply`. The operation `cancel` gives up the one with this id. */
  call?(id: number, operation: string, json: string): void;
  /** The job's test servers. */
  servers?: Record<string, { host: string; port: number; url: string }>;
  /** The unit's partner roles. */
  roles?: string[];
  /** Set on a partner: its own role, and the operations that the pack defines as commands. */
  role?: string;
  commands?: string[];
  /** After `ms` the host calls `Suite.fire(id)`. */
  setTimer(id: number, ms: number): void;
  clearTimer(id: number): void;
  /** Every test and hook has ended, and no timer is pending. */
  done(): void;
}

/** What the test runtime provides to an agent. */
interface Suite {
  /** Call once the unit's files have been evaluated. */
  run(): void;
  /** In place of `run`: has a wake handler give the verdict of a test that ended as `suspended`. */
  wake(test: string, handler: string, json: string): void;
  /** The outcome of `Host.call`, as a `Reply`. */
  reply(id: number, json: string): void;
  /** A message from the job's mailbox. On a partner, this is all that the host calls; it never calls `run`. */
  mail(from: string, topic: string, json: string): void;
  fire(id: number): void;
  /** Answers the question that was asked last. */
  answer(verdict: "passed" | "failed" | "skipped", message: string): void;
  /** Fails the test or hook that is running, and goes on. One that waits for a tester ends as not run. */
  interrupt(message: string): void;
  /** Reports an exception or rejection that nothing handled. */
  uncaught(label: string, error: unknown): void;
}

/** The code `lab` makes the test an error, and `skip` skips it. */
interface Reply {
  value?: unknown;
  error?: string;
  code?: string;
  log?: string;
}

/** A test with its beforeEach and afterEach hooks, a unit's before or after hooks, or one call on a partner. */
interface Scope {
  name: string;
  isTest: boolean;
  /** It is that of the `before` hooks. */
  isSetUp?: boolean;
  failure: string | null;
  skip: string | null;
  over: boolean;
  t?: object;
  /** What a tester said, or why none did. */
  judged?: string;
  unanswered?: string;
  /** Why the lab cannot judge it. */
  labError?: string;
  /** It has asked to be woken. */
  sleeps?: boolean;
  /** On a partner: the device's script context that made the call. */
  caller?: string;
}

interface Calls {
  /** Methods of `t`. */
  methods: Record<string, (scope: Scope, ...values: any[]) => unknown>;
  handlers: Record<string, Function>;
  call(scope: Scope, operation: string, what: string, values: object, options?: any): any;
  /** A promise of what is delivered under `key`. `onSilence` may give another outcome than a time-out. */
  expect(scope: Scope, key: string, what: string, options: any, onSilence?: () => Reply | undefined): any;
  /** False if nobody waits for it. */
  deliver(key: string, reply: Reply): boolean;
  /** Whether the servers are known to hold nothing of an earlier test. */
  areServersClean: boolean;
  /** Whether the relay has long owed an answer. */
  isRelayOverdue(): boolean;
  begin(scope: Scope): unknown;
  settle(scope: Scope): unknown;
}

interface Partners {
  operation(name: string, body: Function): void;
  log(text: string): void;
  /** Fails the test that this partner serves. */
  fail(message: string): void;
  mail(from: string, topic: string, body: any): void;
  /** This context goes on with a test that slept. */
  resume(): void;
  settle(scope: Scope): unknown;
  /** Waits for what the unit has left pending on its partners. `null`: all have been heard since they were last used. */
  finish(scope: Scope): any;
}

type MakePromise = (start: (resolve: (value?: unknown) => void, reject: (error: unknown) => void) => void) => any;

interface Timers {
  fire(id: number): void;
  nextId(): number;
  /** The pending timers from this id on still fire, but `awaits` leaves them out. */
  excuseFrom(first: number): void;
  /** Whether a timer of at most `longest` milliseconds has yet to fire for the first time. */
  awaits(longest: number): boolean;
  /** Calls back once no timer is pending. From now on, intervals fire one last time, and the long timers of tests that failed never. */
  whenQuiet(callback: () => void): void;
}

declare var Relaylab: {
  inspect(value: unknown): string;
  format(values: ArrayLike<unknown>): string;
  describeError(error: unknown): string;
  assert: Function;
  makeConsole(log: (...values: unknown[]) => void): object;
  promiseFor(global: any, onUnhandled: (error: unknown) => void): MakePromise;
  installCalls(global: any, host: Host, make: MakePromise, skip: (scope: Scope, reason: string) => void): Calls;
  installPartners(global: any, host: Host, make: MakePromise, calls: Calls, open: (name: string, isTest: boolean) => Scope, timers: Timers): Partners;
  sampler(global: any, host: Host, body: Function, options: { samples?: number }): Function;
  installTimers(global: any, host: Host, current: () => Scope | null, guard: (scope: Scope | null, callback: () => void) => () => void): Timers;
  install(global: any, host: Host): Suite;
};

// Used only where the engine has them.
declare var Symbol: any;
interface ObjectConstructor {
  getOwnPropertySymbols?(value: unknown): symbol[];
}
