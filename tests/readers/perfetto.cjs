// Usage: node perfetto.cjs ENGINE_FOLDER TRACE QUERY...
// Loads a trace into Perfetto's trace processor, and prints each query's rows as a line of JSON.
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const [folder, trace, ...queries] = process.argv.slice(2);

// The engine is built to be a web worker, which fetches its WebAssembly itself.
globalThis.self = globalThis;
globalThis.location = {href: ''};
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
  open(method, name) { this.response = fs.readFileSync(path.join(folder, name)); }
  send() {}
};
vm.runInThisContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'));

const varint = n => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);

// A message from its fields, by number: each a number or a buffer.
function encode(fields) {
  return Buffer.concat(Object.entries(fields).flatMap(([field, value]) =>
    typeof value === 'number'
      ? [Buffer.from([...varint(field * 8), ...varint(value)])]
      : [Buffer.from([...varint(field * 8 + 2), ...varint(value.length)]), value]));
}

class Cursor {
  at = 0;
  constructor(bytes = Buffer.alloc(0)) { this.bytes = bytes; }
  get done() { return this.at >= this.bytes.length; }
  take(size) { return this.bytes.subarray(this.at, (this.at += size)); }
  number() {
    let value = 0n;
    for (let shift = 0n, more = true; more; shift += 7n) {
      more = this.bytes[this.at] > 127;
      value |= BigInt(this.bytes[this.at++] & 127) << shift;
    }
    return Number(BigInt.asIntN(64, value));
  }
}

// Every value of one field of a message.
function select(message, field) {
  const values = [];
  for (const cursor = new Cursor(message); !cursor.done;) {
    const tag = cursor.number();
    const value = tag & 7 ? cursor.take(cursor.number()) : cursor.number();
    if (tag >> 3 === field) values.push(value);
  }
  return values;
}

function cellsOf(batch) {
  const [kinds, integers, floats] = [1, 2, 3].map(field => new Cursor(select(batch, field)[0]));
  const strings = String(select(batch, 5)[0]).split('\0').values();
  const readers = {
    2: () => integers.number(),
    3: () => floats.take(8).readDoubleLE(),
    4: () => strings.next().value,
  };
  const cells = [];
  while (!kinds.done) cells.push(readers[kinds.number()]?.() ?? null);
  return cells;
}

function main() {
  const [APPEND, FINISH, QUERY] = [1, 2, 3];
  const replies = [];
  const port = {postMessage: data => replies.push(Buffer.from(data))};
  self.onmessage({data: port});

  // A method's argument is field 100 + method, and its results are field 200 + method.
  let sequence = 0;
  function call(method, argument) {
    const request = {1: sequence++, 2: method, ...(argument && {[100 + method]: argument})};
    port.onmessage({data: encode({1: encode(request)})});
    const results = select(Buffer.concat(replies.splice(0)), 1)
      .flatMap(reply => select(reply, 200 + method));
    const [error] = results.flatMap(result => select(result, 2));
    if (error) {
      console.error(String(error));
      process.exit(1);
    }
    return results;
  }

  call(APPEND, fs.readFileSync(trace));
  call(FINISH);
  for (const query of queries) {
    const results = call(QUERY, encode({1: Buffer.from(query)}));
    const width = select(results[0], 1).length;
    const cells = results.flatMap(result => select(result, 3)).flatMap(cellsOf);
    const rows = Array.from({length: cells.length / width},
                            (_, row) => cells.slice(row * width, (row + 1) * width));
    console.log(JSON.stringify(rows));
  }
}

setImmediate(main);  // by then the engine has started
