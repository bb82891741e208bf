/** What an agent provides to the test runtime. */
interface Host {
  properties: Record<string, string>;
  facts: Record<string, string | number | boolean>;
  /** Announces the registered tests; answers with the indices of those to run. */
  plan(names: string[]): number[];
  /** A test starts. After `timeoutMs` (0: never) the host calls `Suite.interrupt`. */
  begin(index: number, timeoutMs: number): void;
  end(status: "passed" | "failed" | "skipped" | "not_run", message: string): void;
  /** Something outside any test went wrong. */
  failUnit(message: string): void;
  log(text: string): void;
  measure(name: string, value: number, unit: string): void;
  readText(path: string): string;
  /** Puts a question to a tester, for `Suite.answer`. Either text may be empty. False: the run is unattended. */
  ask(text: string, page: string): boolean;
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
  fire(id: number): void;
  /** Answers the question that was asked last. */
  answer(verdict: "passed" | "failed" | "skipped", message: string): void;
  /** Fails the test or hook that is running, and goes on. One that waits for a tester ends as not run. */
  interrupt(message: string): void;
  /** Reports an exception or rejection that nothing handled. */
  uncaught(label: string, error: unknown): void;
}

type MakePromise = (start: (resolve: (value?: unknown) => void, reject: (error: unknown) => void) => void) => any;

interface Timers {
  fire(id: number): void;
  /** Calls back once no timer is pending. From now on, intervals fire one last time. */
  whenQuiet(callback: () => void): void;
}

declare var Relaylab: {
  inspect(value: unknown): string;
  format(values: ArrayLike<unknown>): string;
  describeError(error: unknown): string;
  assert: Function;
  promiseFor(global: any, onUnhandled: (error: unknown) => void): MakePromise;
  installTimers(global: any, host: Host, guard: (callback: () => void) => () => void): Timers;
  install(global: any, host: Host): Suite;
};

// Used only where the engine has them.
declare var Symbol: any;
interface ObjectConstructor {
  getOwnPropertySymbols?(value: unknown): symbol[];
}
