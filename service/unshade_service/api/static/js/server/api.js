// The HTTP client: authentication, retries and long polling.

import { createId } from "../utils.js";

const RETRY_STATUSES = [429, 502, 503, 504];
const QUOTA_CODE = "stored_bytes_limit";
const MAX_ATTEMPTS = 8;
const POLL_SECONDS = 1;
const DEFAULT_RETRY_SECONDS = 2;
const MAX_RETRY_SECONDS = 10;
const KEY_STORAGE_NAME = "unshade-key";

/** A rejected request or a failed job. `code` is the API's error code, or "network". */
export class ApiError extends Error {
  constructor({ code, detail }) {
    super(detail);
    this.code = code;
  }
}

export class Api {
  #promptForKey;
  #key = sessionStorage.getItem(KEY_STORAGE_NAME);

  /** `promptForKey(wasRejected)` resolves to the API key that the user enters. */
  constructor(promptForKey) {
    this.#promptForKey = promptForKey;
  }

  get hasKey() {
    return Boolean(this.#key);
  }

  /** Resolves once the server accepts the key, so that no upload is rejected for its lack. */
  authenticate(signal) {
    return this.#request("v1/models", { signal });
  }

  /**
   * Submits a job and resolves to it once it has succeeded. Aborting `signal` deletes the job.
   * `onProgress({stage, fraction})` is called after each poll, and with stage "busy" on a retry.
   */
  async runJob(path, fields, { signal, onProgress }) {
    const body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, encodeField(value));
    const onRetry = () => onProgress?.({ stage: "busy" });
    const headers = { Prefer: `wait=${POLL_SECONDS}` };
    const request = { method: "POST", body, headers: { "Idempotency-Key": createId() } };
    // A photo's upload is abortable. Any other POST outlives an abort, because only its response
    // has the job id that DELETE needs.
    if (fields.image) request.signal = signal;
    else Object.assign(request.headers, headers);
    const submission = this.#request(path, request, { onRetry, retrySignal: signal });
    try {
      let job = await rejectOnAbort(submission, signal);
      while (job.status === "queued" || job.status === "running") {
        onProgress?.(job.progress);
        job = await this.#request(`v1/jobs/${job.id}`, { headers, signal }, { onRetry });
      }
      if (job.status === "succeeded") return job;
      throw new ApiError(job.error ?? { code: "canceled", detail: "The job was cancelled." });
    } catch (error) {
      submission.then((job) => this.deleteJob(job.id)).catch(() => {});
      throw error;
    }
  }

  /** Resolves to one of a job's files, as a Blob: an <img> element could not send the key. */
  fetchFile(jobId, name, signal) {
    return this.#request(`v1/jobs/${jobId}/files/${name}`, { signal }, { bodyType: "blob" });
  }

  /** Errors are ignored, because the job expires anyway. */
  deleteJob(jobId) {
    this.#fetch(`v1/jobs/${jobId}`, { method: "DELETE" }).catch(() => {});
  }

  #fetch(path, request) {
    const authorization = this.#key ? { Authorization: `Bearer ${this.#key}` } : {};
    return fetch(path, { ...request, headers: { ...request.headers, ...authorization } });
  }

  async #request(path, request, { onRetry, bodyType = "json", retrySignal = request.signal } = {}) {
    const throwNetworkError = () => {
      request.signal?.throwIfAborted();
      throw new ApiError({ code: "network", detail: "The server cannot be reached." });
    };
    for (let attempt = 1; ; attempt++) {
      retrySignal?.throwIfAborted();
      const sentKey = this.#key;
      const response = await this.#fetch(path, request).catch(throwNetworkError);
      if (response.ok) return response[bodyType]().catch(throwNetworkError);
      const problem = await response.json().catch(() => ({}));
      const isTransient = RETRY_STATUSES.includes(response.status) && problem.code !== QUOTA_CODE;
      if (response.status === 401) {
        if (sentKey === this.#key) this.#key = await this.#promptForKey(Boolean(sentKey));
        sessionStorage.setItem(KEY_STORAGE_NAME, this.#key);
      } else if (isTransient && attempt < MAX_ATTEMPTS) {
        onRetry?.();
        const seconds = Number(response.headers.get("Retry-After")) || DEFAULT_RETRY_SECONDS;
        const delayMs = Math.min(seconds, MAX_RETRY_SECONDS) * 1000;
        await rejectOnAbort(new Promise((resolve) => setTimeout(resolve, delayMs)), retrySignal);
      } else {
        throw new ApiError({ detail: `The server returned HTTP ${response.status}.`, ...problem });
      }
    }
  }
}

/** Returns a field's multipart value: strings and files unchanged, other values as JSON. */
export function encodeField(value) {
  return typeof value === "string" || value instanceof Blob ? value : JSON.stringify(value);
}

/** Settles as `promise` does, or rejects as soon as `signal` is aborted. */
export function rejectOnAbort(promise, signal) {
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(signal.reason);
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", onAbort));
  });
}
