import { readFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { json } from "node:stream/consumers";
import { Queue, QueueEvents } from "bullmq";
import { inTask } from "taskgate/bullmq";
import type { Task, Taskgate, TaskRef } from "taskgate/sdk";
import { QUEUE, researcher } from "./agent.ts";

/** Small, so that a first run stops short and there is something to continue. */
const ALLOWANCE = { maxEstimatedCostUsd: 0.08 };

const FILES: Record<string, [type: string, name: string]> = {
  "/": ["text/html", "index.html"],
  "/page.js": ["text/javascript", "page.js"],
};

/** The web app. The browser follows and cancels a task at the gateway itself, with its watch token. */
export function createApp(gate: Taskgate, redisSocket: string) {
  const connection = { path: redisSocket };
  const queue = new Queue(QUEUE, { connection, defaultJobOptions: { attempts: 3, backoff: 500 } });
  const events = new QueueEvents(QUEUE, { connection }).setMaxListeners(0);
  const { plan } = researcher(gate);
  /** By watch token, which is all that a browser holds. */
  const tasks = new Map<string, TaskRef>();
  queue.setMaxListeners(0);

  /** The same for a first run and for a Continue: the task's own notes say what is left to do. */
  async function research(task: Task): Promise<void> {
    const { checkpoint, open_questions = [] } = (await task.record()).result;
    const { question, planned } = checkpoint as { question: string; planned?: boolean };
    const openQuestions = planned ? open_questions : await plan(task, question);
    await task.note({ openQuestions, checkpoint: { question, planned: true } });
    const jobs = await queue.addBulk(
      openQuestions.map((question) => ({ name: "answer", data: inTask(gate, { question }) })),
    );
    for (const job of await Promise.allSettled(jobs.map((job) => job.waitUntilFinished(events)))) {
      if (job.status === "rejected") throw job.reason;
    }
  }

  /** Each resolves once the task is running, and leaves the work to go on. */
  const routes: Record<string, (body: Record<string, string>) => Promise<object>> = {
    "/research": ({ question }) =>
      new Promise((resolve, reject) => {
        const work = async (task: Task) => {
          await task.note({ checkpoint: { question } });
          tasks.set(String(task.watchToken), task.ref);
          resolve({ url: `${gate.url}/v1/tasks/${task.id}`, token: task.watchToken });
          await research(task);
        };
        gate.run({ type: "research", limits: ALLOWANCE }, work).catch(reject);
      }),
    "/continue": ({ token = "" }) =>
      new Promise((resolve, reject) => {
        const ref = tasks.get(token);
        if (!ref) return reject(new Error("There is no such task. Ask again."));
        const work = (task: Task) => {
          resolve({});
          return research(task);
        };
        gate.continue(ref, { limits: ALLOWANCE }, work).catch(reject);
      }),
  };

  const listener: RequestListener = async (request, response) => {
    const [file, route] = [FILES[request.url ?? ""], routes[request.url ?? ""]];
    if (file)
      return response.writeHead(200, { "content-type": file[0] }).end(readFileSync(new URL(file[1], import.meta.url)));
    // Another site's page cannot send this type without asking first.
    if (!route || request.headers["content-type"] !== "application/json") return response.writeHead(404).end();
    try {
      return response.end(JSON.stringify(await route((await json(request)) as Record<string, string>)));
    } catch (error) {
      return response.writeHead(400).end((error as Error).message);
    }
  };
  return { listener };
}
