// Keeps a core busy with what a service does: parsing, matching, sorting and compressing.
const util = require("util");
const zlib = require("zlib");

/**
 * @param {number} number
 * @returns {number}
 */
function handle(number) {
  const address = new URL(`http://localhost/items?page=${number}&order=name`);
  const rows = Array.from({ length: 200 }, (_, id) => ({ id, name: `item ${Math.random()}` }));
  rows.sort((a, b) => a.name.localeCompare(b.name));
  const text = JSON.stringify(rows);
  const shown = util.inspect(JSON.parse(text).slice(0, 30));
  return address.searchParams.size + shown.split(/\d{4}/).length + zlib.gzipSync(text).length;
}

let request = 0;
(function serve() {
  handle(request++);
  setImmediate(serve);
})();
