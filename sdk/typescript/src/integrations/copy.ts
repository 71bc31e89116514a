/** A copy of a tool, of the same class, with some properties replaced. The tool may be frozen. */
export function copyWith<T extends object>(tool: T, changes: Record<string, unknown>): T {
  const properties: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(tool);
  for (const [key, value] of Object.entries(changes)) {
    // A method that was inherited stays out of sight of loops and serialisers.
    const enumerable = properties[key]?.enumerable ?? typeof value !== "function";
    properties[key] = { value, enumerable, writable: true, configurable: true };
  }
  return Object.create(Object.getPrototypeOf(tool), properties);
}
