// Puts the part of ClickHouse's HTTP interface that Sonde uses in front of the embedded engine.
// Usage: node chdb_server.js CHDB-MODULE FOLDER PORT
"use strict";

const fs = require("fs");
const http = require("http");
const zlib = require("zlib");

const NOT_SETTINGS = ["query", "wait_end_of_query"];
const [modulePath, folder, port] = process.argv.slice(2);
const session = new (require(modulePath).Session)(`${folder}/data`);

/**
 * The module takes no binary rows, so an insert reads its body from a file.
 * @param {URLSearchParams} parameters
 * @param {Buffer} body
 * @returns {Promise<Uint8Array>}
 */
async function execute(parameters, body) {
    let statement = parameters.get("query") ?? body.toString();
    if (parameters.has("query")) {
        fs.writeFileSync(`${folder}/rows`, zlib.inflateSync(body));
        statement = statement.replace(" FORMAT ", ` FROM INFILE '${folder}/rows' FORMAT `);
    }
    for (const [name, value] of parameters) {
        if (!NOT_SETTINGS.includes(name)) session.query(`SET ${name} = ${value}`);
    }
    const format = statement.match(/ FORMAT (\w+)$/)?.[1] ?? "TabSeparated";
    return (await session.queryAsync(statement, { format })).bytes();
}

let turn = Promise.resolve();
http.createServer((request, response) => {
    const pieces = [];
    request.on("data", (piece) => pieces.push(piece));
    request.on("end", () => {
        const parameters = new URL(request.url, "http://localhost").searchParams;
        turn = turn.then(() => execute(parameters, Buffer.concat(pieces))).then(
            (answer) => void response.end(answer),
            (error) => void response.writeHead(500).end(error.message.replace(/^.*?Code/, "Code")));
    });
}).listen(Number(port), "127.0.0.1");
