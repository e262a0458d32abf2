/** The Airflow page around this one, where there is one. */

function airflowWindow(): Window | null {
  try {
    return window.parent !== window && window.parent.document ? window.parent : null;
  } catch {
    return null; // framed by another site
  }
}

const airflow = airflowWindow();
export const insideAirflow = airflow !== null;

export type Theme = "light" | "dark";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function hostTheme(): Theme {
  const classes = airflow?.document.documentElement.classList;
  if (classes?.contains("dark")) return "dark";
  if (classes?.contains("light")) return "light";
  return systemIsDark.matches ? "dark" : "light";
}

export function watchHostTheme(changed: () => void): () => void {
  const observer = new MutationObserver(changed);
  if (airflow) observer.observe(airflow.document.documentElement, { attributeFilter: ["class"] });
  systemIsDark.addEventListener("change", changed);
  return () => {
    observer.disconnect();
    systemIsDark.removeEventListener("change", changed);
  };
}

/** The view that the address bar names, which inside Airflow is not this frame's address. */
export function hostHash(): string {
  return airflow?.location.hash ?? "";
}

export function showInAddressBar(hash: string): void {
  if (!airflow) return;
  // Airflow's <base> would send a bare fragment to its home page.
  const { pathname, search } = airflow.location;
  airflow.history.replaceState(airflow.history.state, "", pathname + search + hash);
}

/** Airflow's frames open no links of their own, so its router is asked to. False where there is no router to ask. */
export function openInAirflow(url: string): boolean {
  if (!airflow || new URL(url, location.href).origin !== location.origin) return false;
  airflow.history.pushState(null, "", url);
  airflow.dispatchEvent(new PopStateEvent("popstate"));
  return true;
}
