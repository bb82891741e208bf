/** The parts of the API's types that the dashboard reads. `/api/v1/openapi.json` describes them in full. */

type Status = "passed" | "failed" | "error" | "skipped" | "not_run";
type Role = "admin" | "tester" | "viewer";

interface Identity { name: string; role: Role; web_url: string | null }

interface Summary extends Record<Status, number> { flaky?: number; excused?: number }

interface Run {
  id: string;
  pack: string;
  version: string;
  owner: string;
  options: { labels: Record<string, string> };
  rerun_of: string | null;
  devices: string[];
  left_out: string[];
  units: number;
  created: string;
  cancelled: boolean;
  summary: Summary;
  end: { verdict: string; at: string } | null;
}

interface Waiting { device: string; reason: string }

interface Device {
  name: string;
  kind: string;
  state: string;
  reason: string | null;
  tags: string[];
  facts: Record<string, unknown>;
  executes: string[];
  trusted: boolean;
  warning: string | null;
  last_seen: string | null;
}

interface DeviceRuns { runs: { run: Run; trouble: number }[]; next: string | null }

interface Pairing { address: string; user_agent: string }

interface Measurement { name: string; value: number; unit: string }

interface TestResult {
  number: number;
  test: string;
  device: string;
  attempt: number;
  status: Status;
  message?: string;
  duration_ms?: number;
  log?: string | { base64: string };
  measurements?: Measurement[];
  flaky?: boolean;
  known_bug?: string;
  replaces?: number;
}

interface HistoryEntry { run: string; version: string; created: string; result: TestResult }

interface MatrixGroup { status: Status; flaky: boolean; known: boolean; devices: number[] }
interface MatrixTest { name: string; message: string | null; groups: MatrixGroup[] }
interface Matrix { devices: { name: string; trouble: number }[]; tests: MatrixTest[]; next: string | null }

interface Artifact { device: string; unit: string; attempt: number; name: string; sha256: string; size: number }

interface Outline {
  notices: { device: string | null; text: string }[];
  artifacts: Artifact[];
  units_done: number;
  cursor: number;
  more: boolean;
}

interface Change {
  kind: string;
  test: string;
  device: string;
  before: Status | null;
  after: Status | null;
  message: string | null;
}

type MeasurementRow = Record<"shift" | "meaning" | "test" | "device" | "name" | "before" | "after" | "change", string>;

interface PlotNode { tag: string; attributes?: Record<string, string>; text?: string; children?: PlotNode[] }
interface Plots { distributions: PlotNode[]; trends: PlotNode[] }

interface ComparisonPage {
  kinds: { kind: string; title: string; count: number }[];
  changes: Change[];
  unchanged: number;
  measurements: MeasurementRow[];
  worse: number;
  vanished: number;
  next: number | null;
}

interface InstalledPack { name: string; version: string; bundle: string; units: number; pushed_by: string; pushed: string }

interface Manifest { properties: Record<string, string>; secrets: string[] }

interface Prompt {
  id: number;
  run: string;
  device: string;
  test: string;
  text: string | null;
  has_instructions: boolean;
  link?: string;
  only_skip?: boolean;
  expires: string;
}

/** What an element may contain. Strings become text; false and absent values become nothing. */
type Content = Node | string | number | false | null | undefined | Content[];

/** The values of a query string; empty ones are left out. */
type Params = Record<string, string | number | null | undefined>;

/** One visit to a view's address. */
interface Visit {
  /** The variable parts of the path. */
  parts: string[];
  query: Record<string, string | undefined>;
  me: Identity;
  /** Aborted when the reader goes elsewhere. */
  signal: AbortSignal;
}

type View = (visit: Visit) => Promise<Content>;

interface DeviceViolations {
  device: string;
  aspect: string;
  count: number;
  dropped: number;
  first: string;
  last: string;
  samples: { at: string; check: string; reactions: string; place: string; values: string }[];
}
