// Puts WebNN where browser code looks for it, unless one that works is there.
"use strict";

/** @typedef {{createContext(...args: unknown[]): Promise<{destroy?(): void}>}} ML */

/** @param {{ml: ML}} weftnn */
function install(weftnn) {
  for (const [name, value] of Object.entries(weftnn)) {
    if (name.startsWith("ML")) {
      Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
    }
  }
  // Node has had a navigator of its own since version 21.
  if (!globalThis.navigator) Object.assign(globalThis, { navigator: {} });
  const property = { value: weftnn.ml, enumerable: true, configurable: true };
  Object.defineProperty(navigator, "ml", property);
}

/** Some browsers have a `navigator.ml` that makes no contexts, and only trying tells. Until that is
 * known, its `createContext` waits, and then goes to whichever works.
 * @param {{ml: ML}} weftnn */
function provideWebNN(weftnn) {
  /** @type {ML | undefined} */
  const present = /** @type {any} */ (globalThis.navigator)?.ml;
  if (typeof present?.createContext !== "function") return install(weftnn);
  if (present === weftnn.ml) return;

  const own = Object.getOwnPropertyDescriptor(present, "createContext");
  const chosen = (async () => (await present.createContext())?.destroy?.())().then(
    () => {
      if (own) Reflect.defineProperty(present, "createContext", own);
      else Reflect.deleteProperty(present, "createContext");
      return present;
    },
    () => {
      install(weftnn);
      return weftnn.ml;
    },
  );
  /** @type {ML["createContext"]} */
  const value = async (...args) => (await chosen).createContext(...args);
  Reflect.defineProperty(present, "createContext", { value, writable: true, configurable: true });
}

module.exports = { provideWebNN };
