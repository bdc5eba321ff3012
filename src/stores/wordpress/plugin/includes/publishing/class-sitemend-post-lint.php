<?php
/**
 * Asks the daemon about a post that is not saved yet.
 *
 * @package sitemend
 */

/**
 * The daemon's findings on a draft, and which of them refuse its publication.
 */
final class Sitemend_Post_Lint {
	/** The option that makes errors refuse a publication. */
	const OPTION = 'sitemend_refuse_errors';

	/** No save waits longer for the daemon. */
	const SECONDS = 2;

	/** The daemon stops asking the site this much sooner, so that its answer comes in time. */
	private const MARGIN_MS = 300;

	/** All that leaves the server of a finding, with the value for one that is missing. */
	private const SHOWN = array(
		'field'    => '',
		'rule'     => '',
		'severity' => '',
		'key'      => '',
		'found'    => '',
		'context'  => '',
		'count'    => 1,
		'message'  => '',
		'fix'      => null,
		'hint'     => null,
		'old'      => false,
		'edits'    => array(),
	);

	/**
	 * Whether the daemon has failed to answer in this request. A bulk edit then waits for it only once.
	 *
	 * @var bool
	 */
	private static bool $is_silent = false;

	/**
	 * The errors that this request has found, by the hash of what was asked. Plugins often save a post twice.
	 *
	 * @var array<string, array>
	 */
	private static array $known_errors = array();

	/**
	 * Whether the setting is on.
	 */
	public static function refuses_errors(): bool {
		return (bool) get_option( self::OPTION );
	}

	/**
	 * Whether the daemon has failed to answer in this request.
	 */
	public static function is_daemon_silent(): bool {
		return self::$is_silent;
	}

	/**
	 * Returns the findings that refuse this save. Without the daemon's answer there are none.
	 *
	 * @param Sitemend_Draft $draft The post as it would be saved.
	 */
	public static function refusing_errors( Sitemend_Draft $draft ): array {
		if ( ! self::refuses_errors() || ! $draft->is_for_readers() || $draft->fields() === $draft->published_fields() ) {
			return array();
		}
		$asked = md5( (string) wp_json_encode( array( $draft->post->ID, $draft->post->post_date, $draft->fields(), $draft->published_fields() ) ) );
		if ( ! isset( self::$known_errors[ $asked ] ) ) {
			$findings                     = self::run( $draft, self::SECONDS )['findings'] ?? array();
			self::$known_errors[ $asked ] = array_values( array_filter( $findings, static fn( array $finding ) => $finding['refuses'] ) );
		}
		return self::$known_errors[ $asked ];
	}

	/**
	 * Returns what the daemon finds, or null if it gave no verdict. The PHP log then says why.
	 *
	 * @param Sitemend_Draft $draft   The post as it would be saved.
	 * @param int            $seconds How long to wait.
	 * @return array{findings: array, unverified: string[]}|null
	 */
	public static function run( Sitemend_Draft $draft, int $seconds ): ?array {
		$post   = array(
			'url'            => $draft->address(),
			'fields'         => (object) $draft->fields(),
			'published'      => (object) $draft->published_fields(),
			'refuses_errors' => self::refuses_errors(),
		);
		$answer = self::send( $post, $seconds );
		if ( null === $answer ) {
			return null;
		}
		$findings = array();
		foreach ( array_filter( $answer['findings'], 'is_array' ) as $finding ) {
			$finding = Sitemend_Link_Targets::review( $finding, $draft );
			if ( $finding ) {
				$finding            = array_intersect_key( $finding, self::SHOWN ) + self::SHOWN;
				$finding['refuses'] = self::refuses_errors() && 'error' === $finding['severity'] && ! $finding['old'];
				$findings[]         = $finding;
			}
		}
		return array(
			'findings'   => $findings,
			'unverified' => (array) ( $answer['unverified'] ?? array() ),
		);
	}

	/**
	 * Tells the daemon of the setting, by a post with no text. If that fails, the next post tells it.
	 *
	 * @param bool $refuses_errors Whether errors refuse a publication from now on.
	 */
	public static function announce( bool $refuses_errors ): void {
		$post = array(
			'url'            => home_url( '/' ),
			'fields'         => new stdClass(),
			'refuses_errors' => $refuses_errors,
		);
		self::send( $post, self::SECONDS );
	}

	/**
	 * Sends a post, and returns the daemon's answer if that is a verdict.
	 *
	 * @param array $post    The request's body.
	 * @param int   $seconds How long to wait.
	 */
	private static function send( array $post, int $seconds ): ?array {
		if ( self::$is_silent || '' === Sitemend_Daemon::address() ) {
			return null;
		}
		$answer = Sitemend_Daemon::request( '/lint/post', $post + array( 'wait_ms' => 1000 * $seconds - self::MARGIN_MS ), $seconds );
		if ( is_wp_error( $answer ) ) {
			self::$is_silent = true;
			$why             = $answer->get_error_message();
		} elseif ( 200 === $answer['status'] && is_array( $answer['json']['findings'] ?? null ) ) {
			return $answer['json'];
		} else {
			$said = $answer['json']['error'] ?? '';
			$why  = "it answered {$answer['status']}. " . ( is_string( $said ) ? strtr( $said, "\n", ' ' ) : '' );
		}
		error_log( "sitemend: the daemon did not judge a post: $why" );
		return null;
	}
}
