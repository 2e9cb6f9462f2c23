import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { signIn } from "../api/client";
import { hadSession } from "../api/session";
import { Command } from "../components/states";
import logo from "../logo.svg";

/** The address stays as it is, so a link opens its view once the visitor has signed in. */
export function SignInPage() {
  const [token, setToken] = useState("");
  const { mutate, error, isPending } = useMutation({
    mutationFn: signIn,
    onSuccess: () => location.reload(),
    networkMode: "always",
  });

  useEffect(() => {
    document.title = "Sign in · Flamekeep";
  }, []);

  return (
    <main className="welcome sign-in">
      <img src={logo} alt="" width={48} height={48} />
      <h1>Sign in to Flamekeep</h1>
      {hadSession() && (
        <p role="status">Your session has expired, or its token was revoked. Sign in to go on where you were.</p>
      )}
      <form
        className="card form"
        onSubmit={(event) => {
          event.preventDefault();
          mutate(token);
        }}
      >
        <label>
          Token
          <input
            type="password"
            autoComplete="current-password"
            autoFocus
            required
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </label>
        {error && (
          <p className="warning" role="alert">
            Not signed in: {error.message}.
          </p>
        )}
        <button className="button primary" disabled={isPending}>
          Sign in
        </button>
      </form>
      <p className="muted">Whoever runs this server can make you a token:</p>
      <Command text="flamekeep token create NAME --scope read" />
    </main>
  );
}
