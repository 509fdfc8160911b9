import { forTools } from "./chain.ts";

/** Refuses arguments that cannot be sent, before they cost anything. */
export const schema = forTools((call, next) => {
  call.operation.validate();
  return next(call);
});
