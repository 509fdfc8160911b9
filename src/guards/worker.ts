import { type InputJob, Inspector, type ResultJob } from "./inspector.ts";

const inspector = new Inspector();

export const input = (job: InputJob) => inspector.input(job);

export const result = (job: ResultJob) => inspector.result(job);
