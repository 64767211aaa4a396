#!/bin/sh
node - <<'END'
const { Worker } = require("worker_threads");
const packed = require("util").promisify(require("zlib").gzip)(Buffer.alloc(1 << 22, "weft"));
const worker = new Worker("require('worker_threads').parentPort.postMessage(42)", { eval: true });
worker.on("message", async (answer) => {
	const child = require("child_process").execSync("echo child").toString();
	console.log(answer, (await packed).length, child);
});
END
