export type { ToolOptions } from "./gate.js";
export {
  type LangChainConfig,
  type LangChainTool,
  type LangChainToolOptions,
  wrapLangChainTool,
} from "./langchain.js";
export {
  type VercelTool,
  type VercelToolOptions,
  wrapVercelTool,
  wrapVercelTools,
} from "./vercel.js";
