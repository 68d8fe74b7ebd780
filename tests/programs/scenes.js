// Each scene keeps a known stack busy for a while. Usage: node --expose-gc scenes.js SCENE...
// The tests look for line numbers by the comments that end those lines.
"use strict";
const vm = require("vm");
const zlib = require("zlib");
const { Worker, isMainThread } = require("worker_threads");

/** Calls it until this much more CPU time has gone.
 * @param {number} seconds
 * @param {() => unknown} work */
function busy(seconds, work) {
    const used = () => process.cpuUsage().user / 1e6;
    for (const end = used() + seconds; used() < end; ) work();
}

function burn() {
    let total = 0;
    for (let number = 0; number < 100000; number++) total = (total * 31 + number) % 65521; // burn
    return total;
}

class Größe {
    get 面積() {
        return burn() + 1;
    }
}

/** @type {Record<string, () => unknown>} */
const named = {};
named.assigned = function () {
    return new Größe().面積 + 1;
};

/** A scope with this many variables keeps their names in a hash table. */
function crowded() {
    const names = Array.from({ length: 80 }, (_, index) => `v${index}`);
    const source = `(function many𝒱(next) {\r\n let ${names};\r\n next(); return () => [${names}] })`;
    return vm.runInThisContext(source, { filename: "/crowded é.js", lineOffset: 100 });
}

/** Makes a pair of functions that no other pair's code could be mistaken for.
 * @param {number} id */
function compilePair(id) {
    const source = `${"\n".repeat(id)}function inner${id}(n) { let t = 0; while (n--) t = (t * 31 + n) % 65521; return t }
        (function outer${id}(collect) { for (let i = 0; i < 600; i++) { inner${id}(2000); if (i == 300) collect() } })`;
    return vm.runInThisContext(`(() => {${source.replace("(function", "return (function")}})()`, `pair${id}.js`);
}

/** @param {number} depth
 * @returns {number} */
function descend(depth) {
    return depth ? descend(depth - 1) + 1 : (busy(0.15, burn), 0);
}

const scenes = {
    names() {
        const many = crowded();
        busy(0.1, () => many(named.assigned));
    },
    native() {
        const text = Buffer.from(Array.from({ length: 50000 }, Math.random).join());
        const reviver = () => burn();
        busy(0.1, () => JSON.parse("[1]", reviver)); // parse
        busy(0.3, () => zlib.deflateSync(text));
    },
    async resumed() {
        await new Promise((resolve) => setTimeout(resolve));
        busy(0.05, burn); // resumed
    },
    async worker() {
        await new Promise((resolve) => new Worker(__filename).on("exit", resolve));
    },
    collected() {
        for (let id = 0; id < 20; id++) compilePair(id)(global.gc);
    },
    deep() {
        descend(300);
        descend(3000);
    },
};

async function main() {
    for (const name of process.argv.slice(2)) await scenes[/** @type {keyof scenes} */ (name)]();
}

function inWorker() {
    busy(0.1, burn);
}

if (isMainThread) main();
else inWorker();
