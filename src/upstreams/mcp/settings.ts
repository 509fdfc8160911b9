export interface ToolSettings {
  timeoutMs?: number;
  costUsd?: number;
}

export interface StdioEndpoint {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

export interface HttpEndpoint {
  url: string;
  headers: Record<string, string>;
}

export type Endpoint = StdioEndpoint | HttpEndpoint;

export interface ServerSettings extends ToolSettings {
  name: string;
  endpoint: Endpoint;
  /** By the server's own name for the tool. */
  tools: ReadonlyMap<string, ToolSettings>;
}
