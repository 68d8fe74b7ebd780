// Where the data comes from: the page itself, or the server that sent the page. docs/api.md
// describes each object.

/** @typedef {Record<string, any>} Json */
/** @typedef {[number, number]} Range from and to, in nanoseconds since the recording's start */

/**
 * @typedef {object} Source
 * @property {boolean} isServed
 * @property {Json} info
 * @property {Json} report
 * @property {Json | undefined} diff
 * @property {(type: string, range: Range | null) => Promise<Json>} profile if it has times, the
 *     range is yet to be applied
 * @property {(range: Range, width: number, first: number, count: number) => Promise<Json>} timeline
 * @property {() => Promise<Json>} why
 */

/**
 * @param {Json} data
 * @returns {Source}
 */
function embeddedSource(data) {
  return {
    isServed: false,
    info: data.info || { title: "Before and after", types: ["difference"] },
    report: data.report,
    diff: data.diff,
    profile: async (type) => data.profile || data.profiles.find((/** @type {Json} */ one) => one.type === type),
    timeline: async () => data.timeline,
    why: async () => data.why,
  };
}

/**
 * @param {string} route
 * @param {Record<string, string | number>} parameters
 * @returns {Promise<Json>}
 */
async function ask(route, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).map(([key, value]) => [key, String(value)]));
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`api/v1/${route}?${query}`, { headers: { Authorization: `Bearer ${token}` } })
    .catch(() => Promise.reject(new Error("The server does not answer. Is 'sonde serve' still running?")));
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @returns {Promise<Source>} */
async function servedSource() {
  const [info, report] = await Promise.all([ask("info"), ask("report", { limit: 500 })]);
  /** @type {Promise<Json> | undefined} */
  let why;
  return {
    isServed: true,
    info,
    report,
    diff: undefined,
    profile: (type, range) => ask("profile", range ? { type, from: `${range[0]}ns`, to: `${range[1]}ns` } : { type }),
    timeline: (range, width, first, count) => ask("timeline", {
      from_ns: Math.floor(range[0]), to_ns: Math.ceil(range[1]), width, first_track: first, track_count: count,
    }),
    why: () => (why = why || ask("why")),
  };
}

export async function openSource() {
  const data = document.getElementById("data");
  return data ? embeddedSource(JSON.parse(data.textContent || "")) : servedSource();
}
