const STORAGE_KEY = "flamekeep.signed-in";

/** The browser drops a cookie that has expired, so only this tells an ended session from a first visit. */
export function rememberSession(isSignedIn: boolean): void {
  try {
    localStorage.setItem(STORAGE_KEY, String(isSignedIn));
  } catch {
    // Where storage is blocked, an ended session looks like a first visit.
  }
}

export function hadSession(): boolean {
  try {
    return localStorage.getItem(STORAGE_KEY) === "true";
  } catch {
    return false;
  }
}
