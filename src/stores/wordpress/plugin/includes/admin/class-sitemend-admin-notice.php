<?php
/**
 * What the page tells a user.
 *
 * @package sitemend
 */

/**
 * A notice, which can be kept across the redirect that follows a form.
 */
final class Sitemend_Admin_Notice {
	/**
	 * One of `success`, `info`, `warning` and `error`.
	 *
	 * @var string
	 */
	public string $kind;

	/**
	 * What it says.
	 *
	 * @var string
	 */
	public string $text;

	/**
	 * What was typed into a form that was refused, so that it need not be typed again.
	 *
	 * @var string
	 */
	public string $typed = '';

	/**
	 * Makes a notice.
	 *
	 * @param string $kind One of `success`, `info`, `warning` and `error`.
	 * @param string $text What it says.
	 */
	public function __construct( string $kind, string $text ) {
		$this->kind = $kind;
		$this->text = $text;
	}

	/**
	 * Keeps the notice for this user's next view of the page.
	 */
	public function keep(): void {
		set_transient( self::key(), array( $this->kind, $this->text, $this->typed ), 5 * MINUTE_IN_SECONDS );
	}

	/**
	 * Returns the notice that was kept for this user, once.
	 */
	public static function take(): ?self {
		$kept = get_transient( self::key() );
		if ( ! is_array( $kept ) ) {
			return null;
		}
		delete_transient( self::key() );
		$notice        = new self( $kept[0], $kept[1] );
		$notice->typed = $kept[2];
		return $notice;
	}

	/**
	 * Draws the notice where it is put. Without `inline`, WordPress would move it.
	 *
	 * @param string $classes More classes.
	 */
	public function html( string $classes = '' ): string {
		return "<div class=\"notice notice-$this->kind inline $classes\">" . Sitemend_Admin_Html::paragraph( $this->text ) . '</div>';
	}

	/**
	 * Returns the name of this user's transient.
	 */
	private static function key(): string {
		return 'sitemend_notice_' . get_current_user_id();
	}
}
