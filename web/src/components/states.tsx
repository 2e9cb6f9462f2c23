import type { UseQueryResult } from "@tanstack/react-query";
import { Component, type ReactNode, useState } from "react";

import type { ApiError } from "../api/client";
import { refresh } from "../api/useCatalog";
import { useView } from "../view/navigation";
import { pageOf } from "../view/view";
import { IconButton, Link } from "./controls";
import { Icon, type IconName } from "./Icon";

interface LoadedProps<Data> {
  query: UseQueryResult<Data, ApiError>;
  children: (data: Data) => ReactNode;
}

/** Shows an answer, or that it is loading, or why it failed. An answer that a newer one will replace is dimmed. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  if (query.data === undefined) return query.error ? <Failure error={query.error} /> : <Loading />;
  return (
    <div className="loaded" aria-busy={query.isPlaceholderData}>
      {children(query.data)}
    </div>
  );
}

export function Loading() {
  return (
    <div className="notice loading" role="status" aria-busy="true">
      <span className="spinner" />
      Loading
    </div>
  );
}

export function Notice({ icon, title, children }: { icon: IconName; title: string; children: ReactNode }) {
  return (
    <div className="notice">
      <span className="notice-icon">
        <Icon name={icon} />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ error }: { error: ApiError }) {
  const view = useView();
  const isOurs = error.status >= 400 && error.status < 500 && error.status !== 429;
  return (
    <Notice icon="alert" title={isOurs ? "The server refused this view" : "Could not load this"}>
      <p role="alert">{error.message}</p>
      {isOurs ? (
        <Link
          className="button"
          to={pageOf(view, view.view, { match: "", type: "", from: "", to: "", span: "", trace: "" })}
        >
          Reset filters and range
        </Link>
      ) : (
        <>
          <p className="muted">Check that the server is running; its log has the cause.</p>
          <RetryButton />
        </>
      )}
    </Notice>
  );
}

export function RetryButton() {
  return (
    <button type="button" className="button" onClick={() => void refresh()}>
      Try again
    </button>
  );
}

export function Command({ text }: { text: string }) {
  const [isCopied, setCopied] = useState(false);
  return (
    <div className="command">
      <code>{text}</code>
      {/* Browsers offer the clipboard only over HTTPS and on loopback. A click on the text selects it anywhere. */}
      {isSecureContext && (
        <IconButton
          icon={isCopied ? "check" : "copy"}
          label={isCopied ? "Copied" : "Copy the command"}
          onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true))}
          onBlur={() => setCopied(false)}
        />
      )}
    </div>
  );
}

/** Without it, a fault while rendering would leave a blank page. */
export class CrashGuard extends Component<{ children: ReactNode }, { message?: string }> {
  override state: { message?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { message: String(error) };
  }

  override render() {
    if (this.state.message === undefined) return this.props.children;
    return (
      <Notice icon="alert" title="This page has a fault">
        <p role="alert">{this.state.message}</p>
        <a className="button" href="./">
          Start again from the fleet
        </a>
      </Notice>
    );
  }
}
