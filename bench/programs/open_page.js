// Usage: node open_page.js CHROMIUM PAGE
// Prints two figures, in milliseconds: until the page is ready, event list and all; and the median
// time from one frame to the next while D is held, with half of the run in view.
import {pathToFileURL} from 'node:url';
import {chromium} from 'playwright-core';

const FRAMES = 25;

const [executablePath, path] = process.argv.slice(2);
const browser = await chromium.launch({executablePath, args: ['--disable-gpu', '--disable-quic']});
const page = await browser.newPage({viewport: {width: 1500, height: 900}, offline: true});
const began = performance.now();
await page.goto(pathToFileURL(path).href);
await page.waitForSelector('body[data-state=ready]');
const opening = performance.now() - began;

await page.mouse.move(560, 300);
await page.mouse.wheel(0, -315);
await page.keyboard.down('d');
const frames = await page.evaluate(`(async () => {
  const times = [];
  while (times.length <= ${FRAMES}) times.push(await new Promise(requestAnimationFrame));
  return times.slice(1).map((time, at) => time - times[at]).sort((a, b) => a - b);
})()`);
console.log(opening, frames[FRAMES >> 1]);
await browser.close();
