// The peer of `score serve` in the load benchmark: POST /v1/verify on Node's own http server, around js/verify.js.
// As such a service would be, it is one process that reads its key once and keeps connections alive.
import { createServer } from "node:http";
import { pinned, verifyScore } from "../js/verify.js";

const MAX_BODY = 10 << 20;

const [publicKey, port] = process.argv.slice(2);
if (!port) {
  console.error("usage: node node-server.mjs PUBLIC_KEY_HEX PORT");
  process.exit(2);
}
const trust = [pinned(publicKey)];

/** @type {(status: number, code: string, message: string) => [number, object]} */
const failure = (status, code, message) => [status, { error: { code, message } }];

/** @type {(request: import("node:http").IncomingMessage) => Promise<[number, object]>} */
async function answer(request) {
  if (request.method !== "POST" || request.url !== "/v1/verify") return failure(404, "not_found", "use POST /v1/verify");
  const chunks = [];
  let size = 0;
  for await (const chunk of request) if ((size += chunk.length) <= MAX_BODY) chunks.push(chunk);
  if (size > MAX_BODY) return failure(413, "too_large", "the body is over 10 MiB");

  const { content, receipt } = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks)));
  if (typeof content !== "string" || !content.isWellFormed() || receipt === undefined) {
    return failure(400, "bad_request", "send the string content and a receipt");
  }
  const result = await verifyScore(Buffer.from(JSON.stringify(receipt)), Buffer.from(content), { trust });
  const { verdict, reason = null, contentMatches, signatureHolds } = result;
  const details = { verdict, reason, message: reason ?? verdict, content_matches: contentMatches, signature_holds: signatureHolds };
  return [200, { valid: verdict === "VALID", details }];
}

createServer(async (request, response) => {
  const [status, reply] = await answer(request).catch(() => failure(400, "bad_request", "the body is not a JSON object"));
  response.statusCode = status;
  response.setHeader("Content-Type", "application/json").end(JSON.stringify(reply));
}).listen(Number(port), "127.0.0.1");
