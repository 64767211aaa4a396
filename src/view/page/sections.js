// Gets at the data that ../view.c puts after the page.

/** @param {string} text */
function fromBase64(text) {
  const native = Reflect.get(Uint8Array, 'fromBase64');
  if (native) return /** @type {Uint8Array<ArrayBuffer>} */ (native(text));
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {string} name */
export async function readSection(name) {
  const holder = document.getElementById(`data-${name}`);
  if (!holder) throw new Error('the file has been cut short');
  const deflated = new Response(fromBase64(holder.textContent ?? '')).body;
  const inflated = deflated?.pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(inflated).arrayBuffer());
}

/** @param {string} name */
export async function readText(name) {
  return new TextDecoder().decode(await readSection(name));
}

export class Cursor {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  get done() {
    return this.at >= this.bytes.length;
  }

  number() {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let weight = 128; byte > 127; weight *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * weight;
    }
    return value;
  }

  /**
   * @template {Float64Array | Uint32Array} Column
   * @param {Column} column
   */
  fill(column) {
    for (let i = 0; i < column.length; i++) column[i] = this.number();
    return column;
  }

  /** @param {number} count */
  doubles(count) {
    return new Float64Array(this.bytes.slice(this.at, (this.at += 8 * count)).buffer);
  }
}
