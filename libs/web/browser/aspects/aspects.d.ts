type Pointcut = string | string[];

/** docs/aspects.md describes the keys. */
interface AspectOptions {
  on?: Pointcut;
  except?: Pointcut;
  from?: Pointcut;
  to?: Pointcut;
  pre?: Function;
  post?: Function;
  old?: Function;
  order?: Pointcut;
  state?: Function;
  doneBy?: Pointcut;
  timeLimit?: number;
  minFreeBytes?: number;
  freeMemory?: () => number;
  alarm?: boolean;
  refuse?: Function;
  handler?: Function;
  wait?: number;
}

interface Aspect {
  name: string;
  options: AspectOptions;
  hasFired: boolean;
  /** When each call began that is being timed, by its watchdog's timer. */
  timedSince: Record<string, number>;
  /** Its `doneBy` has ended. */
  isDone?: boolean;
  /** Since the page was loaded. */
  sum: Violations | null;
}

/** A function, and where it is kept. */
interface JoinPoint {
  owner: any;
  key: string;
  path: string;
}

interface Call {
  self: unknown;
  args: unknown[];
  place: string;
  old?: unknown;
  stopTimer?: (() => void) | null;
}

/** What goes around a function. `admit` and `accept` say false to refuse. */
interface Advice {
  admit?(call: Call): boolean;
  begin?(call: Call): void;
  /** The call is over, in whatever way. */
  end?(call: Call): void;
  accept?(call: Call, result: unknown): boolean;
}

interface Violations {
  aspect: string;
  count: number;
  dropped: number;
  first: string;
  last: string;
  samples: { at: string; check: string; reactions: string; place: string; values: string }[];
}
