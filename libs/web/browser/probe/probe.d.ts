/** What the driver tells each document. */
interface Setup {
  events: string[];
  sensing?: { focus: string | null; focus_hook: string | null; screen_hook: string | null };
  /** What is known of each token: see markers.js. */
  markers?: Record<string, number>;
  /** Keep the app on its origin. */
  is_fenced?: boolean;
}

interface Query {
  wait: "no" | "settled" | "patient";
  guards: string[];
  probes: { focus?: string; visible?: string; text?: string; around?: string }[];
  with_clues: boolean;
}

interface ProbeRequest {
  operation: string;
  setup: Setup;
  query: Query;
  level?: number;
}

interface Stroke {
  name: string;
  code: number;
  text: string;
}

/** What the probe keeps about an element. */
interface Note {
  serial: number;
  /** When it last gained each token: the input's number, and a count that orders all gains. */
  gains: Record<string, number[]>;
  /** Its place among the elements that were removed with it. */
  index?: number;
  isGrown?: boolean;
  /** Its text changes by itself. */
  isRestless?: boolean;
  isGivenUp?: boolean;
}

/** What has followed one input. */
interface Aftermath {
  number: number;
  startedAt: number;
  /** From 0 for Left to 3 for Down, or -1. */
  arrow: number;
  focusBefore: Element | null;
  contentBefore: string;
  activeBefore: Element | null;
  attributes: { element: Element; name: string; before: string | null }[];
  added: Element[];
  removed: Element[];
  /** Set by what is a change whatever else happens. */
  hasChanged: boolean;
  markupGone: string;
  markupCome: string;
  activeIdBefore: string;
  /** Nothing was added to it since focus markers were last looked for. */
  isStudied: boolean;
  hasShownPicture?: boolean;
}

interface Task {
  /** Settling waits for it. Only a patient look waits for the others. */
  isSoon: boolean;
  isRequest?: boolean;
  isBackground: boolean;
  /** How many callbacks in a row have led to it and changed nothing. */
  idle: number;
  /** For how long its callback has been scheduling itself. */
  looped: number;
  callback?: Function;
}

interface Symptom {
  kind: string;
  detail: string;
}

/** What a document needs to go on where the one before left off. */
interface Journey {
  job: string;
  ticket: string;
  home: string;
  after: number;
  events: string[];
  /** The command that still needs its answer. */
  owed: { id: string; request: ProbeRequest } | null;
}
