// Asks whether a running score service tells the truth: is its key the one that you trust, and
// does /v1/verify answer as verify.js does, for a good receipt and for altered copies of it?
import { randomBytes, randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { issueScore } from "./issue-score.js";
import { canonical, digest, parse, printable, readTrust, verifyScore } from "./verify.js";

const USAGE = `usage: node self-check.js URL --trust KEY [--content FILE --receipt FILE]
Without a receipt from that service, it asks /v1/score for one, sending $INSPECT_RECEIPTS_SCORE_TOKEN if that is set.
Exit status: 0 if the service agrees throughout, 1 if it does not, 2 if it could not be checked.`;

/** @typedef {{content: string, receipt: Record<string, any>}} Sample */

/** @type {(base: string, route: string, body?: object, token?: string) => Promise<any>} */
async function call(base, route, body, token) {
  const response = await fetch(base.replace(/\/$/, "") + route, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    redirect: "error",
    signal: AbortSignal.timeout(route === "/v1/score" ? 120_000 : 10_000),
  });
  if (!response.ok) throw new Error(`${route} answered with status ${response.status}`);
  return response.json();
}

/** @type {(base: string) => Promise<Sample>} */
async function requestSample(base) {
  const content = "A self-check: naïve café, 日本語, 🧾.\r\nIts lines end in CRLF.\r\n";
  const token = process.env.INSPECT_RECEIPTS_SCORE_TOKEN?.trim();
  // fetch would quote a header that it refuses.
  if (token && /[^!-~]/.test(token)) throw new Error("the token must be printable ASCII");
  return { content, receipt: (await call(base, "/v1/score", { content }, token))?.receipt ?? {} };
}

/** @type {(contentPath: string, receiptPath: string) => Promise<Sample>} */
async function readSample(contentPath, receiptPath) {
  const content = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await readFile(contentPath));
  const saved = JSON.parse(canonical(parse(await readFile(receiptPath)), "python").toString());
  return { content, receipt: saved?.content_hash ? saved : (saved?.receipt ?? {}) };
}

/** @type {(sample: Sample) => Promise<Record<string, Sample>>} */
async function casesFrom({ content, receipt }) {
  /** @type {(changes: object) => Sample} */
  const altered = (changes) => ({ content, receipt: { ...receipt, ...changes } });
  const stranger = { score: receipt.score, rubricVersion: "self-check", seed: randomBytes(32) };
  const other = `${content}é`;
  return {
    "intact": { content, receipt },
    "unsigned member added": altered({ note: "not signed" }),
    "changed score": altered({ score: (receipt.score + 1) % 101 }),
    "changed rubric version": altered({ rubric_version: `${receipt.rubric_version}x` }),
    "changed id": altered({ receipt_id: randomUUID() }),
    "changed time": altered({ timestamp: "2001-02-03T04:05:06.789Z" }),
    "changed content": { content: other, receipt },
    "changed content and hash": { ...altered({ content_hash: digest(Buffer.from(other)) }), content: other },
    "changed line ends": { content: content.replace(/\r?\n/g, (end) => (end === "\n" ? "\r\n" : "\n")), receipt },
    "wrong key": { content, receipt: await issueScore(Buffer.from(content), stranger) },
    "short hash": altered({ content_hash: receipt.content_hash.slice(2) }),
    "short signature": altered({ signature: receipt.signature.slice(2) }),
    "non-hex signature": altered({ signature: `zz${receipt.signature.slice(2)}` }),
  };
}

/** @type {(name: string, ours: unknown, theirs: unknown) => boolean} */
function compare(name, ours, theirs) {
  const [want, got] = [JSON.stringify(ours), JSON.stringify(theirs) ?? "nothing"];
  console.log(want === got ? `ok    ${name}` : printable(`FAIL  ${name}: expected ${want}, got ${got.slice(0, 200)}`));
  return want === got;
}

/** @type {() => Promise<number>} */
async function main() {
  const text = /** @type {const} */ ({ type: "string" });
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { trust: text, content: text, receipt: text } });
  if (positionals.length !== 1 || !values.trust || !values.content !== !values.receipt) {
    console.error(USAGE);
    return 2;
  }
  const [base] = positionals, { entries } = await readTrust(values.trust);

  const published = await call(base, "/v1/public-key");
  const entry = entries.find((e) => e.key === published?.public_key) ?? entries[0];
  if (!entry) throw new Error(`${values.trust} holds no signing key`);
  if (!compare("public key", ["Ed25519", entry.key], [published?.algorithm, published?.public_key])) return 1;

  // The service trusts its own key alone.
  const trust = [{ entries: entries.filter((e) => e.key === entry.key) }];
  /** @type {(sample: Sample) => ReturnType<typeof verifyScore>} */
  const judge = ({ content, receipt }) => verifyScore(Buffer.from(JSON.stringify(receipt)), Buffer.from(content), { trust });

  // Starting from a bad receipt, a service that rejects everything would agree on every case.
  const sample = values.content && values.receipt ? await readSample(values.content, values.receipt) : await requestSample(base);
  if (!compare("the service's receipt", "VALID", (await judge(sample)).reason ?? "VALID")) return 1;

  let status = 0;
  for (const [name, request] of Object.entries(await casesFrom(sample))) {
    const ours = await judge(request), reply = await call(base, "/v1/verify", request), theirs = reply?.details ?? {};
    const agrees = compare(
      name,
      [ours.verdict === "VALID", ours.verdict, ours.reason, ours.contentMatches, ours.signatureHolds],
      [reply?.valid, theirs.verdict, theirs.reason, theirs.content_matches, theirs.signature_holds],
    );
    if (!agrees) status = 1;
  }
  return status;
}

process.exitCode = await main().catch((error) => {
  console.error(printable(`self-check.js: ${error.message}${error.cause ? ` (${error.cause.message})` : ""}`));
  return 2;
});
