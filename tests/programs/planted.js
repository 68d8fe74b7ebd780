// Spends 75% of its time under heavy() and 25% under light(). Usage: planted.js SECONDS
"use strict";

let sink = 0;

/** @param {number} rounds */
function spin(rounds) {
    let total = sink;
    for (let number = 0; number < rounds; number++) total = (total * 31 + number) % 65521;
    sink = total;
}

/** @param {number} rounds */
function heavy(rounds) {
    spin(rounds); // heavy
}

/** @param {number} rounds */
function light(rounds) {
    spin(rounds); // light
}

/** The calls are many and short, so that an optimising compiler inlines them.
 * @param {number} turns
 * @param {boolean} isHeavy */
function repeat(turns, isHeavy) {
    for (let turn = 0; turn < turns; turn++) {
        if (isHeavy) heavy(2000);
        else light(2000);
    }
}

/** @returns {number} the process's CPU time in seconds */
function cpuTime() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
}

/** At any speed it reads the clock only every few milliseconds, which then counts for little.
 * @param {number} seconds */
function steady(seconds) {
    const start = cpuTime();
    for (let turns = 25, now = start; now < start + seconds; ) {
        const before = now;
        repeat(turns, now < start + 0.75 * seconds);
        now = cpuTime();
        if (now - before < 0.002) turns *= 2;
    }
}

/** Compilers run on other threads, whose time would count too. */
function warmUp() {
    for (let turn = 0; turn < 1000; turn++) repeat(1, turn % 2 === 0);
}

warmUp();
steady(Number(process.argv[2]));
