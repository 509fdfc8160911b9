// One of several worker processes. It needs no key: each job brings its task's token.
import { type Job, Worker } from "bullmq";
import { type InTask, taskProcessor } from "taskgate/bullmq";
import { Taskgate } from "taskgate/sdk";
import { QUEUE, researcher } from "./agent.ts";

const gate = new Taskgate();
const { answer } = researcher(gate);

const processor = taskProcessor(
  gate,
  async ({ data: { question } }: Job<InTask<{ question: string }>>, task, signal) => {
    const finding = await answer(task, question, signal);
    // The open questions are the to-do list, so a Continue takes up only what is left.
    await task.note({ findings: [`${question} ${finding}`], answered: [question] });
  },
);

new Worker(QUEUE, processor, { connection: { path: process.env.REDIS_SOCKET }, concurrency: 2 });
process.once("disconnect", () => process.exit());
