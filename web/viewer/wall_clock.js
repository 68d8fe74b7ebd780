// The time of day in the browser's zone, as people read and type it. Times here count
// milliseconds since 1970.

/** @typedef {[number, number]} Period from and to */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const TICK_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR)].sort((a, b) => a - b);

/** @param {number} number */
function padded(number, length = 2) {
  return String(number).padStart(length, "0");
}

/**
 * "03:12", with the digits that tell it from a time `stepMs` later.
 * @param {number} ms
 * @param {number} stepMs
 */
export function timeOfDay(ms, stepMs) {
  const date = new Date(ms);
  const text = `${padded(date.getHours())}:${padded(date.getMinutes())}:${padded(date.getSeconds())}.${padded(date.getMilliseconds(), 3)}`;
  return text.slice(0, stepMs >= MINUTE ? 5 : stepMs >= SECOND ? 8 : 12);
}

/** @param {number} ms */
function dayName(ms) {
  const date = new Date(ms);
  return `${WEEKDAYS[date.getDay()].slice(0, 3)} ${date.getDate()} ${MONTHS[date.getMonth()]}`;
}

/**
 * "Tue 29 Jan 03:12:00"
 * @param {number} ms
 */
export function dayAndTime(ms, stepMs = SECOND) {
  return `${dayName(ms)} ${timeOfDay(ms, stepMs)}`;
}

/** @param {Period} period */
export function periodText([from, to]) {
  const stepMs = from % MINUTE || to % MINUTE ? SECOND : MINUTE;
  return `${dayAndTime(from, stepMs)} to ${dayName(from) === dayName(to) ? timeOfDay(to, stepMs) : dayAndTime(to, stepMs)}`;
}

/**
 * "1 h 30 min": the two largest units.
 * @param {number} ms
 */
export function lengthText(ms) {
  if (ms < MINUTE) return `${Number((ms / SECOND).toPrecision(3))} s`;
  const [large, small, names] = ms < HOUR ? [MINUTE, SECOND, ["min", "s"]] : ms < DAY ? [HOUR, MINUTE, ["h", "min"]] : [DAY, HOUR, ["d", "h"]];
  const rounded = Math.round(ms / small) * small;
  return `${Math.floor(rounded / large)} ${names[0]}${rounded % large ? ` ${(rounded % large) / small} ${names[1]}` : ""}`;
}

/**
 * "UTC+05:30", as it was at that time.
 * @param {number} ms
 */
export function zoneText(ms) {
  const minutes = -new Date(ms).getTimezoneOffset();
  return minutes ? `UTC${minutes > 0 ? "+" : "−"}${padded(Math.floor(Math.abs(minutes) / 60))}:${padded(Math.abs(minutes) % 60)}` : "UTC";
}

/**
 * The same time of day, though clocks may have changed in between.
 * @param {number} ms
 * @param {number} count
 */
export function daysLater(ms, count) {
  const date = new Date(ms);
  return date.setDate(date.getDate() + count);
}

/**
 * "2030-01-29 03:12:00"
 * @param {number} ms
 */
export function typedText(ms) {
  const date = new Date(ms);
  return `${date.getFullYear()}-${padded(date.getMonth() + 1)}-${padded(date.getDate())} ${timeOfDay(ms, SECOND)}`;
}

/**
 * Noon of a date, of "today" or "yesterday", or of the latest such weekday before today; or NaN.
 * @param {string} text in lower case
 */
function parseDay(text) {
  const today = new Date().setHours(12, 0, 0, 0);
  const weekday = WEEKDAYS.findIndex((name) => text.length >= 3 && name.toLowerCase().startsWith(text));
  if (weekday >= 0) return daysLater(today, -((new Date(today).getDay() - weekday + 7) % 7 || 7));
  if (text === "today" || text === "yesterday") return daysLater(today, text === "today" ? 0 : -1);
  const noon = Date.parse(`${text}T12:00`);
  // Date.parse() takes 30 February for a day in March.
  return typedText(noon).startsWith(`${text} `) ? noon : NaN;
}

/**
 * Reads a day, a time of day, both, or RFC 3339; NaN if it is none of those.
 * @param {string} typed
 * @param {number} usualDayMs gives the day if the text does not
 */
export function parseTime(typed, usualDayMs) {
  const parts = /^(?:last )?([a-z]+|\d{4}-\d\d-\d\d)?[t ]*(?:(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(z|[+-]\d\d:\d\d)?)?$/.exec(typed.trim().toLowerCase());
  if (!parts || !parts[0]) return NaN;
  const [, day, hours = "0", minutes = "00", seconds = "00", zone = ""] = parts;
  const date = typedText(day ? parseDay(day) : usualDayMs).split(" ")[0];
  return Date.parse(`${date}T${hours.padStart(2, "0")}:${minutes}:${seconds}${zone.toUpperCase()}`);
}

/**
 * Round times for an axis, at least `gapMs` apart, each with its label. Midnight is named by its day.
 * @param {Period} period
 * @param {number} gapMs
 * @returns {[number, string][]}
 */
export function ticks([from, to], gapMs) {
  const stepMs = TICK_STEPS.find((step) => step >= gapMs) || Math.ceil(gapMs / DAY) * DAY;
  const times = [];
  if (stepMs >= HOUR) {
    // Days are not all as long, so these go by the calendar.
    const day = new Date(from);
    for (let hour = 0, ms = 0; ms <= to; hour += stepMs / HOUR) times.push((ms = new Date(day).setHours(hour, 0, 0, 0)));
  } else {
    const offsetMs = new Date(from).getTimezoneOffset() * MINUTE;
    for (let ms = Math.ceil((from - offsetMs) / stepMs) * stepMs + offsetMs; ms <= to; ms += stepMs) times.push(ms);
  }
  return times.filter((ms) => ms >= from && ms <= to)
    .map((ms) => [ms, timeOfDay(ms, 1) === "00:00:00.000" ? dayName(ms) : timeOfDay(ms, stepMs)]);
}

/**
 * RFC 3339, for URLs and the API.
 * @param {number} ms
 */
export function isoText(ms) {
  return new Date(ms).toISOString().replace(".000", "");
}

/**
 * The period between two such texts, or null.
 * @param {string} from
 * @param {string} to
 * @returns {Period | null}
 */
export function parsePeriod(from, to) {
  return Date.parse(from) < Date.parse(to) ? [Date.parse(from), Date.parse(to)] : null;
}
