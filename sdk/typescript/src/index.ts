export {
  CheckpointError,
  CheckpointEscalated,
  CheckpointStopped,
  ConfigurationError,
  PayloadError,
  PolicyError,
  Problem,
  ServerError,
} from "./errors.js";
export { Decimal, type JsonObject, type JsonValue, parseExact, stringifyExact } from "./json.js";
