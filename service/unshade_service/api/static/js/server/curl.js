// Formats a request as a shell script that uses curl and jq.

import { encodeField } from "./api.js";
import { buildDecompositionRequest } from "./requests.js";

const JOB_VARIABLES = { reflectance_from: "PHOTO", shading_from: "LIGHT" };
const JOB_ID_FILTER = 'if .status == "succeeded" then .id else error((.error // .).detail) end';
const LINE_CONTINUATION = " \\\n  ";

const quoteForShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** curl reads `,` and `;` in a file name as syntax unless the name is in double quotes. */
const quoteForCurl = (name) =>
  /^\w[\w.-]*$/.test(name) ? name : `"./${name.replace(/["\\]/g, "\\$&")}"`;

/**
 * Returns the script for `request`, which saves its output as `outputName`. It reads the user's
 * files from the working directory, and the API key, if `hasKey`, from `$UNSHADE_API_KEY`.
 */
export function formatCurlScript(request, { files, baseUrl, hasKey, outputName }) {
  const curl = hasKey ? 'curl -sS -H "Authorization: Bearer $UNSHADE_API_KEY"' : "curl -sS";
  const posts = Object.entries(request.sources).map(([name, source]) => [
    JOB_VARIABLES[name],
    buildDecompositionRequest(source),
  ]);
  posts.push(["RESULT", request]);
  const fileIds = new Set(posts.flatMap(([, { uploads }]) => Object.values(uploads)));
  const staticPaths = [...fileIds].map((fileId) => files.getStaticPath(fileId)).filter(Boolean);

  const formatUpload = ([name, fileId]) =>
    files.getStaticPath(fileId)
      ? `-F ${name}=@"$BUNDLED/${files.getName(fileId)}"`
      : `-F ${quoteForShell(`${name}=@${quoteForCurl(files.getName(fileId))}`)}`;
  const formatField = ([name, value]) => `-F ${quoteForShell(`${name}=${encodeField(value)}`)}`;
  const formatPost = ([variable, { path, fields, uploads, sources }]) =>
    [
      `${variable}=$(run_job "$URL/${path}"`,
      ...Object.keys(sources).map((name) => `-F ${name}="$${JOB_VARIABLES[name]}"`),
      ...Object.entries(uploads).map(formatUpload),
      ...Object.entries(fields).map(formatField),
    ].join(LINE_CONTINUATION) + ")";

  return [
    `URL=${quoteForShell(baseUrl)}`,
    "run_job() {",
    `  ${curl} -H 'Prefer: wait=600' "$@" |`,
    `    jq -er ${quoteForShell(JOB_ID_FILTER)}`,
    "}",
    ...(staticPaths.length ? ["BUNDLED=$(mktemp -d)"] : []),
    ...staticPaths.map(
      (path) => `curl -sS --fail --output-dir "$BUNDLED" -O "$URL/static/${path}"`,
    ),
    ...posts.map(formatPost),
    `${curl} --fail "$URL/v1/jobs/$RESULT/files/${request.fileName}"${LINE_CONTINUATION}-o ${quoteForShell(`./${outputName}`)}`,
    "",
  ].join("\n");
}
