// The view's state, which lives in the URL's fragment so that a link shows the same thing.

let values = new URLSearchParams(location.hash.slice(1));
let pendingWrite = 0;

/** @param {string} key */
export function get(key) {
  return values.get(key) || "";
}

/**
 * A pair of times, or null.
 * @param {string} key
 * @returns {[number, number] | null}
 */
export function getRange(key) {
  const [from, to] = get(key).split("-").map(Number);
  return from >= 0 && to > from && Number.isFinite(to) ? [from, to] : null;
}

/** @param {[number, number] | null} range */
export function rangeText(range) {
  return range ? `${Math.floor(range[0])}-${Math.ceil(range[1])}` : "";
}

/**
 * An empty value removes its key. Browsers limit how often a URL may change, so it follows shortly.
 * @param {Record<string, string>} changes
 */
export function set(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value) values.set(key, value);
    else values.delete(key);
  }
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(() => history.replaceState(null, "", `#${values}`), 100);
}

/**
 * Shows another view, as a new entry in the history.
 * @param {Record<string, string>} changes
 */
export function go(changes) {
  history.replaceState(null, "", `#${values}`);
  set(changes);
  location.hash = String(values);
}

/** @param {() => void} listener called when the user, or go(), has changed the URL */
export function onNavigation(listener) {
  window.addEventListener("hashchange", () => {
    clearTimeout(pendingWrite);
    values = new URLSearchParams(location.hash.slice(1));
    listener();
  });
}
